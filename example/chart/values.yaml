image:
  repository: localhost:5000/example/memcached-operator
  tag: 1.2.0
memcachedImage: docker.io/library/memcached:1.6
