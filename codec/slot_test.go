package codec

import "testing"

func TestSlot(t *testing.T) {
	for name, want := range map[string]int{
		"": 0, "a": 15495, "foo": 12182, "123456789": 0x31C3, "somekey": 11058, "foo{hash_tag}": 2515,
		"{foo}bar": 12182, "x{foo}{bar}": 12182, "foo{}{bar}": 8363, "foo{{bar}}zap": 4015, "}{a}": 15495,
	} {
		if got := Slot([]byte(name)); got != want {
			t.Errorf("%q is in slot %d, not %d", name, got, want)
		}
	}
}

func TestGlobSlot(t *testing.T) {
	for pattern, want := range map[string]bool{
		"foo": true, "{foo}*": true, "x{foo}[ab]": true, "*{foo}": false, "{fo?}": false, "{}{foo}*": false, `\{foo}`: false,
	} {
		if slot, shared := GlobSlot([]byte(pattern)); shared != want || shared && slot != 12182 {
			t.Errorf("%q gives %d, %v", pattern, slot, shared)
		}
	}
}
