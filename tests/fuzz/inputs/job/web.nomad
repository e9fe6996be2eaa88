# Three web servers, each listed in the catalog while its check passes.
# They need Python, and neither Docker nor a network.
job "web" {
  group "web" {
    count = 3

    network {
      port "http" {}
    }

    service {
      name = "web"
      port = "http"
      tags = ["v1"]

      check {
        type     = "http"
        path     = "/"
        interval = "2s"
        timeout  = "1s"
      }
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "/usr/bin/python3"
        args = [
          "-m", "http.server", "${NOMAD_PORT_http}",
          "--bind", "${NOMAD_IP_http}",
          "--directory", "${NOMAD_TASK_DIR}",
        ]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
