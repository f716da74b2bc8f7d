# The controller must pass WebSockets, the Host header, and request bodies of 100 MB.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: dryfit
spec:
  tls:
  - {hosts: [dryfit.example.com], secretName: dryfit-tls}
  rules:
  - host: dryfit.example.com
    http:
      paths:
      - path: /
        pathType: Prefix
        backend:
          service: {name: dryfit, port: {name: http}}
