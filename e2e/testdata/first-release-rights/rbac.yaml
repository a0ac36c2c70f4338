# What the first release's chart grants by default, to a release named first in the namespace karp.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "first-karp"
  namespace: "karp"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: first-karp:karp:observe
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, limitranges, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattachments], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims], verbs: [get, list, watch]}
  - {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: first-karp:karp:act
rules:
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [create, patch, delete]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/status, nodepools, nodepools/status], verbs: [patch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/finalizers, nodepools/finalizers], verbs: [update]}
  - {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses, ec2nodeclasses/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["karpenter-leader-election"], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: first-karp:karp:observe
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "first-karp:karp:observe"}
subjects:
  - {kind: ServiceAccount, name: "first-karp", namespace: "karp"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: first-karp:karp:act
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "first-karp:karp:act"}
subjects:
  - {kind: ServiceAccount, name: "first-karp", namespace: "karp"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: first-karp:karp:dns
  namespace: kube-system
rules:
  - {apiGroups: [""], resources: [services], resourceNames: [kube-dns], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: first-karp:karp:lease
  namespace: karp
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["karpenter-leader-election"], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: first-karp:karp:dns
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "first-karp:karp:dns"}
subjects:
  - {kind: ServiceAccount, name: "first-karp", namespace: "karp"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: first-karp:karp:lease
  namespace: karp
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "first-karp:karp:lease"}
subjects:
  - {kind: ServiceAccount, name: "first-karp", namespace: "karp"}
