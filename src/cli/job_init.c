/* `job init`: a job file to start from. */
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

static void add_example(bool with_comments, struct buf *out)
{
    for (const char *line = example, *next; *line; line = next) {
        next = strchr(line, '\n') + 1;
        if (with_comments || line[strspn(line, " ")] != '#')
            buf_add(out, line, (size_t)(next - line));
    }
}

static int run_init(const struct invocation *invocation)
{
    const char *path = text_or(operand(invocation, 0), "example.nomad.hcl");
    AUTO(buf_clear) struct buf text = {0};
    add_example(!flag_is_on(invocation, "short"), &text);

    struct error err;
    AUTO(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        error_errno(&err, "cannot create \"%s\"", path);
    if (fd < 0 || file_write_all(fd, text.data, text.len, &err) < 0)
        return fail_with(&err);
    printf("Example job file written to %s\n", path);
    return 0;
}

static const struct flag init_flags[] = {
    {"short", NULL, "Leave out the comments."},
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
        .run = run_init,
    },
    {0},
};
