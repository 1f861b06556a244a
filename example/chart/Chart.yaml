apiVersion: v2
name: memcached-operator
description: Runs Memcached at the size that you ask for.
version: 1.2.0
appVersion: "1.2.0"
kubeVersion: ">=1.29.0-0"
