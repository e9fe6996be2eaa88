name = "a"
bind_addr = "{{ GetAllInterfaces | include \"flags\" \"loopback\" | sort \"size\" | limit 1 | attr \"address\" }}"
ports { http = 4646 }
server { enabled = true  heartbeat_grace = "10s"  default_scheduler_config { scheduler_algorithm = "spread" } }
client {
  enabled = true
  meta { rack = "r1" }
  reserved { memory = 256  reserved_ports = "22,80-90" }
  host_network "lan" { cidr = "10.0.0.0/8" }
  host_volume "data" { path = "/srv" }
  artifact { http_max_size = "1GB" }
}
plugin "docker" { config { volumes { enabled = true } } }
consul { token = "secret" }
telemetry { collection_interval = "1s"  prefix_filter = ["-nomad.client"] }
