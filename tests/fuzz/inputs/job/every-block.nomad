# Every block and attribute that both of Nomad's parsers take. It is not meant to be valid.
job "every" {
  region       = "r"
  namespace    = "n"
  type         = "batch"
  priority     = 7
  all_at_once  = true
  datacenters  = ["a", "b"]
  node_pool    = "p"
  consul_token = "c"
  vault_token  = "v"

  meta { a = "1" }

  constraint {
    attribute = "${node.class}"
    operator  = "!="
    value     = "b"
  }

  affinity {
    attribute = "${meta.a}"
    value     = "b"
    weight    = -5
  }

  spread {
    attribute = "${node.datacenter}"
    weight    = 5
    target "a" { percent = 40 }
  }

  update {
    stagger           = "1s"
    max_parallel      = 2
    health_check      = "manual"
    min_healthy_time  = "2s"
    healthy_deadline  = "3s"
    progress_deadline = "4s"
    canary            = 1
    auto_revert       = true
    auto_promote      = false
  }

  multiregion {
    strategy {
      max_parallel = 1
      on_failure   = "fail_all"
    }
    region "west" {
      count       = 2
      datacenters = ["w"]
      meta { a = "1" }
    }
  }

  periodic {
    cron             = "@daily"
    prohibit_overlap = true
    time_zone        = "Europe/Oslo"
  }

  parameterized {
    payload       = "required"
    meta_required = ["a"]
    meta_optional = ["b"]
  }

  reschedule {
    attempts       = 3
    interval       = "1h"
    delay          = "10s"
    delay_function = "fibonacci"
    max_delay      = "1m"
    unlimited      = false
  }

  migrate {
    max_parallel     = 2
    health_check     = "task_states"
    min_healthy_time = "1s"
    healthy_deadline = "2s"
  }

  group "g" {
    count                        = 0
    shutdown_delay               = "1s"
    max_client_disconnect        = "1h"
    stop_after_client_disconnect = "2h"

    consul { namespace = "c" }

    restart {
      attempts         = 0
      interval         = "1m"
      delay            = "1s"
      mode             = "delay"
      render_templates = true
    }

    ephemeral_disk {
      sticky  = true
      migrate = true
      size    = 500
    }

    volume "v" {
      type            = "csi"
      source          = "s"
      read_only       = true
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
      per_alloc       = true
      mount_options {
        fs_type     = "ext4"
        mount_flags = ["noatime"]
      }
    }

    scaling {
      min     = 0
      max     = 3
      enabled = false
      policy {
        cooldown = "1m"
        check "load" { query = "q" }
      }
    }

    network {
      mode     = "bridge"
      hostname = "h"
      mbits    = 1
      dns {
        servers  = ["192.0.2.1"]
        searches = ["example"]
        options  = ["ndots:2"]
      }
      port "a" { to = 3 }
      port "b" {
        static       = 80
        host_network = "public"
      }
    }

    service {
      name                = "s"
      port                = "a"
      tags                = ["t"]
      canary_tags         = ["c"]
      enable_tag_override = true
      address_mode        = "alloc"
      task                = "t"
      on_update           = "ignore"
      provider            = "consul"

      meta { m = "1" }
      canary_meta { m = "2" }
      tagged_addresses { wan = "192.0.2.3" }

      check {
        name                     = "c"
        type                     = "HTTP"
        command                  = "c"
        args                     = ["x"]
        path                     = "/"
        protocol                 = "https"
        port                     = "b"
        expose                   = true
        address_mode             = "host"
        interval                 = "1s"
        timeout                  = "2s"
        initial_status           = "warning"
        tls_skip_verify          = true
        method                   = "POST"
        body                     = "b"
        grpc_service             = "g"
        grpc_use_tls             = true
        task                     = "t"
        success_before_passing   = 2
        failures_before_critical = 3
        on_update                = "ignore_warnings"

        header { Accept = ["a", "b"] }

        check_restart {
          limit           = 1
          grace           = "0s"
          ignore_warnings = true
        }
      }

      connect {
        native = true

        sidecar_service {
          tags                      = ["x"]
          port                      = "p"
          disable_default_tcp_check = true
          proxy {
            local_service_address = "127.0.0.2"
            local_service_port    = 1
            config { a = 1 }
            upstreams {
              destination_name   = "u"
              local_bind_port    = 2
              local_bind_address = "127.0.0.3"
              datacenter         = "d"
              mesh_gateway { mode = "local" }
            }
            expose {
              path {
                path            = "/"
                protocol        = "http"
                local_path_port = 3
                listener_port   = "a"
              }
            }
          }
        }

        sidecar_task {
          name           = "n"
          driver         = "docker"
          user           = "u"
          kill_timeout   = "1s"
          shutdown_delay = "2s"
          kill_signal    = "SIGINT"
          config { image = "i" }
          env { a = "1" }
          meta { a = "1" }
          resources { cpu = 1 }
          logs { max_files = 1 }
        }

        gateway {
          proxy {
            connect_timeout                     = "1s"
            envoy_gateway_bind_tagged_addresses = true
            envoy_gateway_no_default_bind       = true
            envoy_dns_discovery_type            = "LOGICAL_DNS"
            envoy_gateway_bind_addresses "a" {
              address = "0.0.0.0"
              port    = 1
            }
            config { a = 1 }
          }
          ingress {
            tls {
              enabled         = true
              tls_min_version = "TLSv1_2"
              cipher_suites   = ["c"]
            }
            listener {
              port     = 1
              protocol = "http"
              service {
                name  = "s"
                hosts = ["h"]
              }
            }
          }
          terminating {
            service {
              name      = "s"
              ca_file   = "a"
              cert_file = "c"
              key_file  = "k"
              sni       = "n"
            }
          }
          mesh {}
        }
      }
    }

    task "t" {
      driver         = "docker"
      user           = "u"
      leader         = true
      kind           = "k"
      kill_timeout   = "1s"
      kill_signal    = "SIGINT"
      shutdown_delay = "2s"

      config {
        image = "i"
        args  = ["a", "b"]
      }

      env { a = "1" }
      meta { a = "1" }
      dispatch_payload { file = "f" }
      restart { attempts = 1 }

      lifecycle {
        hook    = "poststart"
        sidecar = true
      }

      identity {
        env  = true
        file = true
      }

      logs {
        max_files     = 1
        max_file_size = 2
        disabled      = true
      }

      resources {
        cpu        = 1
        cores      = 2
        memory     = 3
        memory_max = 4
        disk       = 5
        iops       = 6
        network {
          port "z" {}
        }
        device "gpu" {
          count = 2
          constraint {
            attribute = "${device.model}"
            value     = "m"
          }
        }
      }

      service {
        name = "in-task"
        check_restart { limit = 2 }
      }

      artifact {
        source      = "https://example.com/a.zip"
        destination = "local/a"
        mode        = "dir"
        options { checksum = "md5:0" }
        headers { a = "1" }
      }

      vault {
        policies      = ["p"]
        namespace     = "n"
        env           = false
        disable_file  = true
        change_mode   = "signal"
        change_signal = "SIGUSR1"
      }

      template {
        source               = "s"
        data                 = "d"
        destination          = "local/d"
        change_mode          = "script"
        change_signal        = "SIGHUP"
        splay                = "1s"
        perms                = "600"
        uid                  = 0
        gid                  = 4
        left_delimiter       = "[["
        right_delimiter      = "]]"
        env                  = true
        error_on_missing_key = true
        change_script {
          command       = "c"
          args          = ["a"]
          timeout       = "2s"
          fail_on_error = true
        }
      }

      volume_mount {
        volume           = "v"
        destination      = "/v"
        read_only        = true
        propagation_mode = "bidirectional"
      }

      csi_plugin {
        id                     = "i"
        type                   = "node"
        mount_dir              = "/m"
        stage_publish_base_dir = "/s"
        health_timeout         = "1s"
      }

      scaling "cpu" {
        min = 1
        max = 2
      }
    }
  }
}
