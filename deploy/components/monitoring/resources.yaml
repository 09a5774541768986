# Generated from the chart by "npm run generate".
apiVersion: v1
kind: ConfigMap
metadata:
  name: acme-solver-dashboard
  namespace: acme-solver
  labels:
    app.kubernetes.io/name: acme-solver
    app.kubernetes.io/instance: acme-solver
    app.kubernetes.io/component: monitoring
    app.kubernetes.io/version: 0.1.0
    grafana_dashboard: "1"
data:
  acme-solver.json: |
    {
      "uid": "acme-solver",
      "title": "acme-solver",
      "schemaVersion": 39,
      "time": {
        "from": "now-6h",
        "to": "now"
      },
      "templating": {
        "list": [
          {
            "name": "datasource",
            "type": "datasource",
            "query": "prometheus"
          },
          {
            "name": "job",
            "type": "query",
            "datasource": {
              "type": "prometheus",
              "uid": "$datasource"
            },
            "query": "label_values(acme_solver_build_info, job)",
            "refresh": 2,
            "multi": true,
            "includeAll": true,
            "current": {
              "text": "All",
              "value": "$__all"
            }
          }
        ]
      },
      "panels": [
        {
          "id": 1,
          "type": "timeseries",
          "title": "Answers",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 0,
            "y": 0
          },
          "fieldConfig": {
            "defaults": {
              "unit": "reqps",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (reason) (rate(acme_solver_answers_total{job=~\"$job\"}[$__rate_interval]))",
              "legendFormat": "{{reason}}"
            }
          ]
        },
        {
          "id": 2,
          "type": "timeseries",
          "title": "Pushes",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 12,
            "y": 0
          },
          "fieldConfig": {
            "defaults": {
              "unit": "reqps",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (outcome) (rate(acme_solver_api_requests_total{job=~\"$job\",operation=\"push\"}[$__rate_interval]))",
              "legendFormat": "{{outcome}}"
            }
          ]
        },
        {
          "id": 3,
          "type": "timeseries",
          "title": "Push latency",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 0,
            "y": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.5, sum by (le) (rate(acme_solver_api_request_duration_seconds_bucket{job=~\"$job\",operation=\"push\"}[$__rate_interval])))",
              "legendFormat": "p50"
            },
            {
              "refId": "B",
              "expr": "histogram_quantile(0.99, sum by (le) (rate(acme_solver_api_request_duration_seconds_bucket{job=~\"$job\",operation=\"push\"}[$__rate_interval])))",
              "legendFormat": "p99"
            }
          ]
        },
        {
          "id": 4,
          "type": "timeseries",
          "title": "Pending challenges",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 12,
            "y": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max(acme_solver_challenges_pending{job=~\"$job\"})",
              "legendFormat": "pending"
            }
          ]
        },
        {
          "id": 5,
          "type": "timeseries",
          "title": "Store in use",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 0,
            "y": 16
          },
          "fieldConfig": {
            "defaults": {
              "unit": "percentunit",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max(acme_solver_challenges_pending{job=~\"$job\"} / acme_solver_challenges_limit{job=~\"$job\"})",
              "legendFormat": "used"
            }
          ]
        },
        {
          "id": 6,
          "type": "timeseries",
          "title": "Expired without removal, per hour",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 12,
            "y": 16
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max(increase(acme_solver_challenges_expired_total{job=~\"$job\"}[1h]))",
              "legendFormat": "expired"
            }
          ]
        },
        {
          "id": 7,
          "type": "timeseries",
          "title": "Store up",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 0,
            "y": 24
          },
          "fieldConfig": {
            "defaults": {
              "unit": "bool",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "acme_solver_store_up{job=~\"$job\"}",
              "legendFormat": "{{instance}}"
            }
          ]
        },
        {
          "id": 8,
          "type": "timeseries",
          "title": "Stalled cert-manager Challenges",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 12,
            "y": 24
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (reason) (acme_solver_controller_challenges_stalled{job=~\"$job\"})",
              "legendFormat": "{{reason}}"
            }
          ]
        },
        {
          "id": 9,
          "type": "timeseries",
          "title": "Shed under load",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 0,
            "y": 32
          },
          "fieldConfig": {
            "defaults": {
              "unit": "ops",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (job) (rate(acme_solver_connections_shed_total{job=~\"$job\"}[$__rate_interval]))",
              "legendFormat": "connections"
            },
            {
              "refId": "B",
              "expr": "sum by (job) (rate(acme_solver_log_lines_dropped_total{job=~\"$job\"}[$__rate_interval]))",
              "legendFormat": "log lines"
            }
          ]
        },
        {
          "id": 10,
          "type": "timeseries",
          "title": "Memory",
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "gridPos": {
            "w": 12,
            "h": 8,
            "x": 12,
            "y": 32
          },
          "fieldConfig": {
            "defaults": {
              "unit": "bytes",
              "min": 0
            }
          },
          "targets": [
            {
              "refId": "A",
              "expr": "process_resident_memory_bytes{job=~\"$job\"} and on (job, instance) acme_solver_build_info{job=~\"$job\"}",
              "legendFormat": "{{instance}}"
            }
          ]
        }
      ]
    }
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: acme-solver
  namespace: acme-solver
  labels:
    app.kubernetes.io/name: acme-solver
    app.kubernetes.io/instance: acme-solver
    app.kubernetes.io/component: monitoring
    app.kubernetes.io/version: 0.1.0
spec:
  groups:
    - name: acme-solver
      rules:
        - alert: AcmeSolverDown
          annotations:
            summary: No solver is being scraped. Certificates may not be renewed.
          expr: absent(acme_solver_store_up{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"})
          for: 5m
          labels:
            severity: critical
        - alert: AcmeSolverStoreDown
          annotations:
            summary: "{{ $labels.instance }} cannot use its store, so pushes fail. Its log says why."
          expr: acme_solver_store_up{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"} == 0
          for: 5m
          labels:
            severity: critical
        - alert: AcmeSolverStoreLostData
          annotations:
            summary: The store lost data. Replicas that start now lack the challenges pushed before.
          expr: increase(acme_solver_store_data_losses_total{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"}[1h]) > 0
          labels:
            severity: warning
        - alert: AcmeSolverStoreNearlyFull
          annotations:
            summary: The store is over 80% full. Find the client that does not clean up, or raise --max-challenges.
          expr: acme_solver_challenges_pending{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"} / acme_solver_challenges_limit{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"} > 0.8
          for: 10m
          labels:
            severity: warning
        - alert: AcmeSolverPushesFailing
          annotations:
            summary: Pushes have failed as {{ $labels.outcome }}.
          expr: sum by (job, outcome) (increase(acme_solver_api_requests_total{namespace="acme-solver",service=~"acme-solver-(replicas|controller)",operation="push",outcome=~"full|unavailable|error"}[15m])) > 0
          for: 5m
          labels:
            severity: warning
        - alert: AcmeSolverReloadFailing
          annotations:
            summary: The {{ $labels.file }} file is broken. The old content is in use, and a restart would fail.
          expr: acme_solver_reload_failing{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"} == 1
          for: 10m
          labels:
            severity: warning
        - alert: AcmeSolverChallengeStalled
          annotations:
            summary: "A Challenge is stalled. Run: kubectl get events -A --field-selector reason={{ $labels.reason }}"
          expr: max by (job, reason) (acme_solver_controller_challenges_stalled{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"}) > 0
          for: 5m
          labels:
            severity: warning
        - alert: AcmeSolverRoutesFailing
          annotations:
            summary: Some hosts have no route to the solver. The controller's log says why.
          expr: acme_solver_controller_route_hosts_refused{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"} + acme_solver_controller_routes_failing{namespace="acme-solver",service=~"acme-solver-(replicas|controller)"} > 0
          for: 10m
          labels:
            severity: warning
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: acme-solver
  namespace: acme-solver
  labels:
    app.kubernetes.io/name: acme-solver
    app.kubernetes.io/instance: acme-solver
    app.kubernetes.io/component: monitoring
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: acme-solver
      app.kubernetes.io/instance: acme-solver
  endpoints:
    - port: metrics
