apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  backoffLimit: 1000
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {team: ops}
      containers:
        - name: main
          image: example.com/report
          resources:
            requests: {cpu: "1", memory: 4Gi}
