# A cluster at rest, which the preview's tests edit.
duration: 30m
manifests: [shop-manifests.yaml]
world:
  pods:
    - {name: web, readyAfter: 40s}
