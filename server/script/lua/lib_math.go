package luavm

import (
	"math"
	"math/big"

	lua "github.com/yuin/gopher-lua"
)

func (s *State) openMath() {
	functions := map[string]lua.LGFunction{
		"max":    extreme(func(a, b float64) bool { return a > b }),
		"min":    extreme(func(a, b float64) bool { return a < b }),
		"frexp":  mathFrexp,
		"modf":   mathModf,
		"random": s.mathRandom,
		"ldexp": func(L *lua.LState) int {
			exponent := CheckInt(L, 2)
			return Return(L, lua.LNumber(math.Ldexp(CheckNumber(L, 1), exponent)))
		},
		"randomseed": func(L *lua.LState) int {
			s.random.seed(int32(CheckInt(L, 1)))
			return 0
		},
	}
	const radiansPerDegree = math.Pi / 180
	for name, fn := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh, "log": math.Log, "log10": log10,
		"deg": func(x float64) float64 { return x / radiansPerDegree },
		"rad": func(x float64) float64 { return x * radiansPerDegree },
	} {
		functions[name] = func(L *lua.LState) int { return Return(L, lua.LNumber(fn(CheckNumber(L, 1)))) }
	}
	for name, fn := range map[string]func(x, y float64) float64{"atan2": math.Atan2, "fmod": fmod, "mod": fmod, "pow": power} {
		functions[name] = func(L *lua.LState) int {
			y := CheckNumber(L, 2) // Redis's build checks the second argument first.
			return Return(L, lua.LNumber(fn(CheckNumber(L, 1), y)))
		}
	}
	library := s.AddLibrary("math", functions)
	library.RawSetString("pi", lua.LNumber(math.Pi))
	library.RawSetString("huge", lua.LNumber(math.Inf(1)))
}

// signedNaN gives a NaN result the sign that it has in C.
func signedNaN(result, x, y float64) float64 {
	switch {
	case !math.IsNaN(result):
		return result
	case math.IsNaN(x):
		return x
	case math.IsNaN(y):
		return y
	}
	return cNaN
}

func fmod(x, y float64) float64 { return signedNaN(math.Mod(x, y), x, y) }

// power is C's pow. Go's rounds at each multiplication, so 10^-5 is not 1e-5;
// whole powers are therefore worked out with bits to spare.
func power(x, y float64) float64 {
	result := math.Pow(x, y)
	exact := y >= 0 && (y <= 2 || x == math.Trunc(x) && math.Abs(result) < 1<<53)
	if exact || y != math.Trunc(y) || math.Abs(y) > 1<<20 || result == 0 || nonFiniteName(result) != "" {
		return signedNaN(result, x, y)
	}
	const bits = 128
	product, factor := big.NewFloat(1).SetPrec(bits), big.NewFloat(x).SetPrec(bits)
	for n := int(math.Abs(y)); n > 0; n >>= 1 {
		if n&1 == 1 {
			product.Mul(product, factor)
		}
		factor.Mul(factor, factor)
	}
	if y < 0 {
		product.Quo(big.NewFloat(1), product)
	}
	result, _ = product.Float64()
	return result
}

// log10 is exact for powers of ten, as C's is, for scripts that count digits with it.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Abs(result-whole) < 1e-9 && power(10, whole) == x {
		return whole
	}
	return result
}

func extreme(beats func(a, b float64) bool) lua.LGFunction {
	return func(L *lua.LState) int {
		best := CheckNumber(L, 1)
		for n := 2; n <= L.GetTop(); n++ {
			if number := CheckNumber(L, n); beats(number, best) {
				best = number
			}
		}
		return Return(L, lua.LNumber(best))
	}
}

func mathFrexp(L *lua.LState) int {
	fraction, exponent := math.Frexp(CheckNumber(L, 1))
	return Return(L, lua.LNumber(fraction), lua.LNumber(exponent))
}

func mathModf(L *lua.LState) int {
	number := CheckNumber(L, 1)
	whole, fraction := math.Modf(number)
	if math.IsInf(number, 0) {
		fraction = math.Copysign(0, number)
	}
	return Return(L, lua.LNumber(whole), lua.LNumber(fraction))
}

// rand48 is POSIX's lrand48, which Redis puts behind math.random.
type rand48 uint64

func (r *rand48) seed(seed int32) { *r = rand48(uint32(seed))<<16 | 0x330E }

func (r *rand48) next() int32 {
	*r = (*r*0x5DEECE66D + 0xB) & (1<<48 - 1)
	return int32(*r >> 17)
}

func (s *State) mathRandom(L *lua.LState) int {
	fraction := float64(s.random.next()%math.MaxInt32) / math.MaxInt32
	low, count := 1, L.GetTop()
	switch count {
	case 0:
		return Return(L, lua.LNumber(fraction))
	case 1:
	case 2:
		low = CheckInt(L, 1)
	default:
		Raise(L, "wrong number of arguments")
	}
	high := CheckInt(L, count)
	if low > high {
		ArgError(L, count, "interval is empty")
	}
	return Return(L, lua.LNumber(math.Floor(fraction*float64(int32(high-low+1)))+float64(low)))
}
