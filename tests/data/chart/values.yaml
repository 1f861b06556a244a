image:
  repository: localhost:5000/example/memcached-operator
  tag: ""
memcached:
  image: memcached:1.6
readSecrets: false
