# One machine that is both server and node, reachable only from itself.
# Every *.hcl and *.json file in this directory is read, in the order of their names.
# `man muster.hcl` lists the settings, and `muster config validate` checks them.
#
# Every user can read this file. Keep secrets in one of mode 600, such as muster.env
# beside it, whose NAME=value lines become the agent's environment.

data_dir = "/var/lib/muster"

# datacenter = "dc1"
# log_level  = "INFO"

server {
  enabled = true

  # Several servers share their state in etcd: see clusters.md.
  # etcd {
  #   endpoints = ["https://10.0.0.1:2379", "https://10.0.0.2:2379", "https://10.0.0.3:2379"]
  # }
}

client {
  enabled = true

  # On a machine that only runs tasks, turn `server` off and name the servers.
  # servers = ["10.0.0.1:4647"]
}

# Whoever can submit a job can run code as root, so even local users need a token.
# Run `muster acl bootstrap` right after the first start: the first caller gets the
# management token.
acl {
  enabled = true
}

# The exec and docker drivers are on. raw_exec runs tasks as root, with no isolation.
# The example job needs it.
# plugin "raw_exec" {
#   config {
#     enabled = true
#   }
# }

# Services go to the built-in catalog, on ports 8500 (HTTP) and 8600 (DNS), unless a
# Consul is named.
# consul {
#   address = "127.0.0.1:8500"
# }

# Any address but loopback needs mutual TLS as well as ACLs. `muster tls` makes the
# certificates: see security.md.
# bind_addr = "0.0.0.0"
# tls {
#   http      = true
#   rpc       = true
#   ca_file   = "/etc/muster.d/nomad-agent-ca.pem"
#   cert_file = "/etc/muster.d/global-server-nomad.pem"
#   key_file  = "/etc/muster.d/global-server-nomad-key.pem"
# }
