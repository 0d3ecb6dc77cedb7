# An nginx or Apache access log: errors, lost traffic, slow requests and silence
#
# Requests are counted each minute by status class. For request times, end nginx's
# log_format with $request_time. To try this on last week's log first:
#   streamod backtest --config logs.yaml /var/log/nginx/access.log.1

sources:
  - type: tail
    path: /var/log/nginx/access.log
    format: access_log
    from: start           # learn from what the file already holds; incidents in it are reported too

detectors:
  - name: errors
    match: 'lines_count{status_class="5xx"}'
    direction: up
    min_deviation: 5      # errors a minute above the usual
    critical_at: never
  - name: traffic
    match: 'lines_count{status_class="2xx"}'
    direction: down
    min_deviation: 50%
    for: 2m
    critical_at: never
  - name: latency
    match: request_time_p95
    direction: up
    min_deviation: 0.1    # seconds; Apache's %D counts microseconds
    for: 2m
    critical_at: never
  - type: silence         # the server is down, or no longer writes this file
    after: 10m            # raise this for a site that is quiet at night

sinks:
  - type: stdout
  - type: prometheus
    listen: 127.0.0.1:19464

state:
  path: state/logs
