apiVersion: v1
kind: Service
metadata:
  name: dryfit
spec:
  selector: {app.kubernetes.io/name: dryfit}
  ports:
  - {name: http, port: 80, targetPort: http}
