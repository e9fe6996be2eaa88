/* `job init` and `var init`: files to start from. */
#include "base/file.h"
#include "cli/command.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

/* -short leaves out the lines that are comments. */
static const char example[] =
    "# A job is what should be running. Submit this one with `muster job run`, and\n"
    "# again after each edit. It needs Python, and neither Docker nor a network.\n"
    "job \"example\" {\n"
    "  # A service is kept running. A \"batch\" job runs until it succeeds.\n"
    "  type = \"service\"\n"
    "\n"
    "  # A group's tasks are placed together on one node, `count` times over.\n"
    "  group \"web\" {\n"
    "    count = 1\n"
    "\n"
    "    network {\n"
    "      # A free port is picked. Add `static = 8080` to choose one.\n"
    "      port \"http\" {}\n"
    "    }\n"
    "\n"
    "    # Lists each instance in the catalog. Editing this restarts nothing.\n"
    "    service {\n"
    "      name = \"example\"\n"
    "      port = \"http\"\n"
    "      tags = [\"v1\"]\n"
    "\n"
    "      # An instance gets traffic only while its checks pass.\n"
    "      check {\n"
    "        type     = \"http\"\n"
    "        path     = \"/\"\n"
    "        interval = \"5s\"\n"
    "        timeout  = \"2s\"\n"
    "\n"
    "        # Restart after 3 failures in a row, but not within 30s of a start.\n"
    "        check_restart {\n"
    "          limit = 3\n"
    "          grace = \"30s\"\n"
    "        }\n"
    "      }\n"
    "    }\n"
    "\n"
    "    task \"server\" {\n"
    "      # raw_exec runs a program on the node itself; `muster agent -dev` allows it.\n"
    "      # For a container, use \"docker\", with `image` and `ports` in the config.\n"
    "      driver = \"raw_exec\"\n"
    "\n"
    "      config {\n"
    "        command = \"python3\"\n"
    "        args = [\n"
    "          \"-m\", \"http.server\", \"${NOMAD_PORT_http}\",\n"
    "          \"--bind\", \"${NOMAD_IP_http}\",\n"
    "          \"--directory\", \"${NOMAD_TASK_DIR}\",\n"
    "        ]\n"
    "      }\n"
    "\n"
    "      # What is set aside for it on the node, in MHz and MB.\n"
    "      resources {\n"
    "        cpu    = 100\n"
    "        memory = 64\n"
    "      }\n"
    "\n"
    "      # Time for load balancers to notice that it left the catalog, before it is stopped.\n"
    "      shutdown_delay = \"2s\"\n"
    "    }\n"
    "  }\n"
    "}\n";

static const char mesh_example[] =
    "# Two services that talk through their sidecars, over mutual TLS. Bridge networks\n"
    "# need an agent that runs as root, and the CNI plugins. The tasks need Python and curl.\n"
    "job \"example\" {\n"
    "  group \"api\" {\n"
    "    # The group has a network of its own, so only its sidecar can reach port 9001.\n"
    "    network {\n"
    "      mode = \"bridge\"\n"
    "    }\n"
    "\n"
    "    service {\n"
    "      name = \"api\"\n"
    "      port = \"9001\"\n"
    "\n"
    "      connect {\n"
    "        sidecar_service {}\n"
    "      }\n"
    "    }\n"
    "\n"
    "    task \"server\" {\n"
    "      driver = \"raw_exec\"\n"
    "\n"
    "      config {\n"
    "        command = \"python3\"\n"
    "        args    = [\"-m\", \"http.server\", \"9001\", \"--bind\", \"127.0.0.1\", \"--directory\", "
    "\"${NOMAD_TASK_DIR}\"]\n"
    "      }\n"
    "    }\n"
    "  }\n"
    "\n"
    "  group \"client\" {\n"
    "    network {\n"
    "      mode = \"bridge\"\n"
    "    }\n"
    "\n"
    "    service {\n"
    "      name = \"client\"\n"
    "      port = \"9002\"\n"
    "\n"
    "      connect {\n"
    "        sidecar_service {\n"
    "          proxy {\n"
    "            # Whatever connects to this local port reaches a healthy instance of \"api\".\n"
    "            upstreams {\n"
    "              destination_name = \"api\"\n"
    "              local_bind_port  = 8080\n"
    "            }\n"
    "          }\n"
    "        }\n"
    "      }\n"
    "    }\n"
    "\n"
    "    # Follow its log, and then try `muster intention create -deny client api`.\n"
    "    task \"caller\" {\n"
    "      driver = \"raw_exec\"\n"
    "\n"
    "      config {\n"
    "        command = \"sh\"\n"
    "        args    = [\"-c\", \"while sleep 2; do curl -sSI http://${NOMAD_UPSTREAM_ADDR_api}/ | head -1; "
    "done\"]\n"
    "      }\n"
    "    }\n"
    "  }\n"
    "}\n";

static const char variable_in_hcl[] =
    "# A variable, which the servers keep encrypted. Store it with `muster var put @FILE`.\n"
    "# The tasks of the job \"example\" may read this path in their templates.\n"
    "path = \"nomad/jobs/example\"\n"
    "\n"
    "items {\n"
    "  user     = \"admin\"\n"
    "  password = \"change me\"\n"
    "}\n";

static const char variable_in_json[] = "{\n"
                                       "  \"Path\": \"nomad/jobs/example\",\n"
                                       "  \"Items\": {\n"
                                       "    \"user\": \"admin\",\n"
                                       "    \"password\": \"change me\"\n"
                                       "  }\n"
                                       "}\n";

static void add_example(const char *whole, bool with_comments, struct buf *out)
{
    for (const char *line = whole, *next; *line; line = next) {
        next = strchr(line, '\n') + 1;
        if (with_comments || line[strspn(line, " ")] != '#')
            buf_add(out, line, (size_t)(next - line));
    }
}

static int write_example(const struct invocation *invocation, const char *what, const char *usual_path,
                         const char *whole)
{
    const char *path = text_or(operand(invocation, 0), usual_path);
    AUTO(buf_clear) struct buf text = {0};
    add_example(whole, !flag_is_on(invocation, "short"), &text);

    struct error err;
    AUTO(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        error_errno(&err, "cannot create \"%s\"", path);
    if (fd < 0 || file_write_all(fd, text.data, text.len, &err) < 0)
        return fail_with(&err);
    if (!flag_is_on(invocation, "quiet"))
        printf("Example %s written to %s\n", what, path);
    return 0;
}

static int init_job(const struct invocation *invocation)
{
    return write_example(invocation, "job file", "example.nomad.hcl",
                         flag_is_on(invocation, "connect") ? mesh_example : example);
}

static int init_variable(const struct invocation *invocation)
{
    const char *format = text_or(flag_text(invocation, "out"), "hcl");
    bool json = text_equal(format, "json");
    if (!json && !text_equal(format, "hcl"))
        return fail("-out takes hcl or json, not \"%s\"", format);
    return write_example(invocation, "variable specification", json ? "spec.nv.json" : "spec.nv.hcl",
                         json ? variable_in_json : variable_in_hcl);
}

static const struct flag variable_flags[] = {
    {"out", "hcl|json", "The file's format. The default is hcl."},
    {"quiet", NULL, "Say nothing if all goes well."},
    {0},
};

static const struct flag init_flags[] = {
    {"short", NULL, "Leave out the comments."},
    {"connect", NULL, "Write two services that talk through Connect sidecars."},
    {0},
};

const struct command job_init_commands[] = {
    {
        .name = "job init",
        .alias = "init",
        .operands = "[FILE]",
        .most = 1,
        .summary = "Write an example job file",
        .details =
            "The file is example.nomad.hcl unless you name another. An existing file is never replaced.",
        .example = "muster job init web.nomad.hcl",
        .flags = {init_flags},
        .run = init_job,
    },
    {
        .name = "var init",
        .operands = "[FILE]",
        .most = 1,
        .summary = "Write an example file for `var put`",
        .details = "The file is spec.nv.hcl or spec.nv.json unless you name another.",
        .example = "muster var init",
        .flags = {variable_flags},
        .run = init_variable,
    },
    {0},
};
