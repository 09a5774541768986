# Unit tests for the alert rules. Each fault begins at minute 10; "ALERTS" is checked just before it fires, and after.
rule_files: [../../chart/files/alerts.yaml]

tests:
  - name: a healthy solver and controller raise nothing
    interval: 1m
    input_series:
      - {series: 'acme_solver_store_up{job="a"}', values: 1x60}
      - {series: 'acme_solver_store_data_losses_total{job="a"}', values: 3x60}
      - {series: 'acme_solver_challenges_pending{job="a"}', values: 80x60}
      - {series: 'acme_solver_challenges_limit{job="a"}', values: 100x60}
      - {series: 'acme_solver_api_requests_total{job="a",operation="push",outcome="unauthorized"}', values: 0+9x60}
      - {series: 'acme_solver_reload_failing{job="a",file="tls"}', values: 0x60}
      - {series: 'acme_solver_controller_watches_up{job="a"}', values: 1x60}
      - {series: 'acme_solver_controller_challenges_stalled{job="a",reason="Refused"}', values: 0x60}
      - {series: 'acme_solver_controller_route_hosts_refused{job="a"}', values: 0x60}
      - {series: 'acme_solver_controller_routes_failing{job="a"}', values: 0x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}

  - name: each fault fires its alert, after its delay
    interval: 1m
    input_series:
      - {series: 'acme_solver_store_up{job="a"}', values: 1x9 0x20}
      - {series: 'acme_solver_store_data_losses_total{job="a"}', values: 0x9 1x20}
      - {series: 'acme_solver_challenges_pending{job="a"}', values: 0x9 81x20}
      - {series: 'acme_solver_challenges_limit{job="a"}', values: 100x30}
      - {series: 'acme_solver_api_requests_total{job="a",operation="push",outcome="full"}', values: 0x9 1x20}
      - {series: 'acme_solver_reload_failing{job="a",file="tls"}', values: 0x9 1x20}
      - {series: 'acme_solver_controller_watches_up{job="a"}', values: 1x9 0x20}
      - {series: 'acme_solver_controller_challenges_stalled{job="a",reason="Refused"}', values: 0x9 2x20}
      - {series: 'acme_solver_controller_route_hosts_refused{job="a"}', values: 0x9 1x20}
      - {series: 'acme_solver_controller_routes_failing{job="a"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="AcmeSolverStoreLostData"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="AcmeSolverStoreDown"}', value: 1}
          - {labels: '{alertname="AcmeSolverStoreLostData"}', value: 1}
          - {labels: '{alertname="AcmeSolverStoreNearlyFull"}', value: 1}
          - {labels: '{alertname="AcmeSolverPushesFailing"}', value: 1}
          - {labels: '{alertname="AcmeSolverReloadFailing"}', value: 1}
          - {labels: '{alertname="AcmeSolverControllerDown"}', value: 1}
          - {labels: '{alertname="AcmeSolverChallengeStalled"}', value: 1}
          - {labels: '{alertname="AcmeSolverRoutesFailing"}', value: 1}
    alert_rule_test:
      - alertname: AcmeSolverChallengeStalled
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: a, reason: Refused, severity: warning}
            exp_annotations: {summary: "A Challenge is stalled. Run: kubectl get events -A --field-selector reason=Refused"}

  - name: no solver at all
    interval: 1m
    input_series:
      - {series: 'acme_solver_store_up{job="a"}', values: 1x9 stale}
      - {series: 'acme_solver_controller_watches_up{job="a"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="AcmeSolverDown"}', value: 1}
