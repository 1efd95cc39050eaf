dependencies:
  - name: toolkit
    repository: http://localhost:8879/charts
    version: ">= 0.1.0"
