apiVersion: v2
name: toolkit
description: Templates that the compute charts share
type: library
version: 0.2.0
