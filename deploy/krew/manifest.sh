#!/bin/sh
# Prints the krew manifest of a release's archives. Krew wants it saved as karp.yaml.
# Usage: manifest.sh VERSION URL FOLDER OS_ARCH...
set -eu

version=$1 url=${2%/} folder=$3
shift 3

if command -v sha256sum > /dev/null; then sum=sha256sum; else sum='shasum -a 256'; fi

cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: karp
spec:
  version: "$version"
  shortDescription: Ask the karp node autoscaler why
  description: |
    Reads the log of a running karp. It says why a pod is pending or was evicted
    and why a node is kept, shows nodes with their use and price, and finds incidents.
  caveats: |
    You need the rights to list pods and to create pods/exec in karp's namespace.
  platforms:
END

for platform in "$@"; do
	archive=karp_${version}_$platform.tar.gz
	checksum=$($sum < "$folder/$archive")
	case $platform in
	windows_*) program=kubectl-karp.exe ;;
	*) program=kubectl-karp ;;
	esac
	cat <<END
    - selector:
        matchLabels: {os: ${platform%_*}, arch: ${platform#*_}}
      uri: "$url/$archive"
      sha256: "${checksum%% *}"
      files: [{from: $program, to: .}]
      bin: $program
END
done
