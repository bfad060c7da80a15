apiVersion: v2
name: memcached-sdrob
description: Memcached that survives memory faults
type: application
version: 1.1.0
appVersion: 1.1.0
