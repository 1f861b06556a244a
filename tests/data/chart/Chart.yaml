apiVersion: v2
name: memcached
version: 1.2.0
appVersion: 1.2.0
