apiVersion: cache.example.com/v1
kind: Memcached
metadata:
  name: cache
spec:
  size: 2
