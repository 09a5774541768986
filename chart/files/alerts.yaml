# Loads as it is into any Prometheus. With a ServiceMonitor, the chart narrows the job matcher to its own release.
groups:
  - name: acme-solver
    rules:
      - alert: AcmeSolverDown
        expr: absent(acme_solver_store_up{job=~".+"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No solver is being scraped. Certificates may not be renewed.
      - alert: AcmeSolverStoreDown
        expr: acme_solver_store_up{job=~".+"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its store, so pushes fail. Its log says why."
      - alert: AcmeSolverStoreLostData
        expr: increase(acme_solver_store_data_losses_total{job=~".+"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The store lost data. Replicas that start now lack the challenges pushed before.
      - alert: AcmeSolverStoreNearlyFull
        expr: acme_solver_challenges_pending{job=~".+"} / acme_solver_challenges_limit{job=~".+"} > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The store is over 80% full. Find the client that does not clean up, or raise --max-challenges.
      - alert: AcmeSolverPushesFailing
        expr: sum by (job, outcome) (increase(acme_solver_api_requests_total{job=~".+",operation="push",outcome=~"full|unavailable|error"}[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pushes have failed as {{ $labels.outcome }}."
      - alert: AcmeSolverReloadFailing
        expr: acme_solver_reload_failing{job=~".+"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.file }} file is broken. The old content is in use, and a restart would fail."
      - alert: AcmeSolverChallengeStalled
        expr: max by (job, reason) (acme_solver_controller_challenges_stalled{job=~".+"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A Challenge is stalled. Run: kubectl get events -A --field-selector reason={{ $labels.reason }}"
      - alert: AcmeSolverRoutesFailing
        expr: acme_solver_controller_route_hosts_refused{job=~".+"} + acme_solver_controller_routes_failing{job=~".+"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some hosts have no route to the solver. The controller's log says why.
  # Leave this group out where no controller runs.
  - name: acme-solver-controller
    rules:
      - alert: AcmeSolverControllerDown
        expr: absent(acme_solver_controller_watches_up{job=~".+"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller is following the cluster, so new Challenges and hosts go unserved.
