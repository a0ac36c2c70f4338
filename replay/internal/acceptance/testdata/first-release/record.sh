#!/bin/sh
# record.sh KARP writes the logs in this folder again, with the first release's karp (make rollback builds it).
# To keep them small, a case is cut short once it has shown its fault, and one without a catalog gets ../catalog.yaml.
set -eu
karp=$(realpath "$1")
cd "$(dirname "$0")"
cases=../../../../../internal/test/cases/testdata
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

while read -r file duration; do
	name=$(basename "$file" .yaml)
	{
		echo "duration: $duration"
		grep -q '^catalog:' "$file" || echo "catalog: $PWD/../catalog.yaml"
		sed -E -e '/^duration:/d' -e '/start-before-evict/d' -e '/at: ([4-9]|[0-9]{2})[0-9]{3}s/d' -e "s|^  - \.\./|  - $PWD/$(dirname "$file")/../|" "$file"
	} >"$scratch/$name.yaml"
	rm -rf "./$name"
	"$karp" simulate "$scratch/$name.yaml" --log "$name" -o json >/dev/null
	find "$name" -type f ! -name '*.seg' -delete
done <<END
../night.yaml 4h
../stuck-eats-budget.yaml 7h
$cases/harm/bad-config-3h.yaml 5h
$cases/harm/bad-config-reverted.yaml 2h
$cases/harm/bad-rollout.yaml 1h
$cases/harm/ci-red-hour.yaml 2h
$cases/harm/daemon-added.yaml 70m
$cases/harm/last-replica-downtime.yaml 40m
$cases/harm/limit-deadlock.yaml 2h
$cases/harm/slow-boot.yaml 4h
$cases/harm/zone-shortage.yaml 4h
$cases/living/called-off.yaml 15m
$cases/living/hostname-spread-shrink.yaml 2h
$cases/living/protected-jobs.yaml 130m
$cases/living/rollout-churn.yaml 40m
$cases/living/steady.yaml 1h
$cases/living/wiggle.yaml 70m
END
