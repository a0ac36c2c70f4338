apiVersion: apps/v1
kind: Deployment
metadata:
  name: filler
spec:
  replicas: 8
  selector:
    matchLabels: {app: filler}
  template:
    metadata:
      labels: {app: filler}
    spec:
      containers:
        - name: main
          image: example.com/pause
          resources:
            requests: {cpu: 1}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cni, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: cni}
  template:
    metadata:
      labels: {app: cni}
    spec:
      containers:
        - {name: main, image: example.com/cni, resources: {requests: {cpu: 25m, memory: 0}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: proxy, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: proxy}
  template:
    metadata:
      labels: {app: proxy}
    spec:
      containers:
        - {name: main, image: example.com/proxy, resources: {requests: {cpu: 100m, memory: 0}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: disks, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: disks}
  template:
    metadata:
      labels: {app: disks}
    spec:
      containers:
        - {name: main, image: example.com/disks, resources: {requests: {cpu: 30m, memory: 120Mi}}}
