#!/bin/sh
# Usage: packaging/release.sh [VERSION]
# Builds the archives, the Debian packages and their checksums into dist/VERSION.
# Needs Go, tar, dpkg-deb and sha256sum.
set -eu
umask 022
cd "$(dirname "$0")/.."

version=${1:-$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo "0.0.0-g$(git describe --always --dirty --exclude '*')")}
version=${version#v}
case $version in
'' | [!0-9]* | *[!0-9A-Za-z.+-]* | *[!0-9A-Za-z])
  echo "release.sh: '$version' is not a version such as 1.2.0 or 1.2.0-rc1" >&2
  exit 2
  ;;
esac
# To dpkg a hyphen starts a revision, and only a tilde sorts before the release.
deb_version=$(echo "$version" | sed -E 's/-(alpha|beta|rc)/~\1/; s/-/+/g')

for tool in go tar dpkg-deb sha256sum; do
  command -v $tool >/dev/null || { echo "release.sh: $tool is missing" >&2; exit 1; }
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
out=$work/out
mkdir "$out"
export CGO_ENABLED=0

# The licenses of the linked modules must go with the binary.
third_party_licenses() {
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/cairn >"$work/modules"
  sort -u "$work/modules" | while read -r module folder; do
    for file in "$folder"/LICEN[CS]E* "$folder"/COPYING* "$folder"/NOTICE*; do
      if [ -f "$file" ]; then
        printf '\n==== %s: %s\n\n' "$module" "${file##*/}"
        cat "$file"
      fi
    done
  done
}

# add_documents FOLDER
add_documents() {
  cp -R README.md CHANGELOG.md LICENSE docs packaging/grafana-dashboard.json "$1"
  third_party_licenses >"$1/THIRD-PARTY-LICENSES"
}

# make_archive BINARY
make_archive() {
  name=cairn-$version-$GOOS-$GOARCH
  mkdir "$work/$name"
  cp "$1" "$work/$name/cairn"
  cp cairn.conf "$work/$name"
  add_documents "$work/$name"
  chmod -R u=rwX,go=rX "$work/$name"
  tar -C "$work" --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
}

# make_deb BINARY
make_deb() {
  root=$work/deb-$GOARCH
  mkdir -p "$root/DEBIAN" "$root/etc/cairn" "$root/usr/bin" "$root/usr/lib/systemd/system" "$root/usr/share/doc/cairn"
  cp "$1" "$root/usr/bin/cairn"
  cp packaging/cairn.service "$root/usr/lib/systemd/system"
  sed 's|^#dir \.$|dir /var/lib/cairn|' cairn.conf >"$root/etc/cairn/cairn.conf"
  add_documents "$root/usr/share/doc/cairn"
  mv "$root/usr/share/doc/cairn/LICENSE" "$root/usr/share/doc/cairn/copyright"
  ln -s copyright "$root/usr/share/doc/cairn/LICENSE"
  cp packaging/deb/* "$root/DEBIAN"
  sed "s/@VERSION@/$deb_version/; s/@ARCH@/$GOARCH/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" packaging/deb/control >"$root/DEBIAN/control"
  chmod -R u=rwX,go=rX "$root"
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/cairn_${deb_version}_$GOARCH.deb" >/dev/null
}

for target in linux/amd64 darwin/arm64 linux/arm64 darwin/amd64; do
  echo "building $target"
  export GOOS="${target%/*}" GOARCH="${target#*/}"
  go build -trimpath -ldflags "-s -w -X cairn/server/version.Cairn=$version" -o "$work/cairn" ./cmd/cairn
  make_archive "$work/cairn"
  if [ "$GOOS" = linux ]; then
    make_deb "$work/cairn"
  fi
done

(cd "$out" && sha256sum cairn* >SHA256SUMS)
mkdir -p "dist/$version"
mv "$out"/* "dist/$version"
ls "dist/$version"/*
