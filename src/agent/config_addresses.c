#include "agent/config_addresses.h"

#include "net/interfaces.h"

#include <string.h>

#define SPACES " \t\r\n"

struct expander {
    const struct config_files *files;
    struct diagnostics *diagnostics;
};

static char *render_address(const char *text, struct error *err)
{
    struct template_syntax syntax = {TEMPLATE_FOR_ADDRESSES};
    AUTO(free_template) struct template *template = template_parse(text, strlen(text), &syntax, err);
    AUTO(template_result_clear) struct template_result result = {0};
    struct template_host host = {.list_interfaces = interfaces_list};
    if (!template || template_render(template, NULL, &host, &result, err) < 0)
        return NULL;
    return text_trim(text_dup(buf_text(&result.text)));
}

static void expand(const struct expander *expander, const char *path, char **setting)
{
    if (!strstr(text_or_empty(*setting), "{{"))
        return;
    struct span where = config_files_where(expander->files, path);
    struct error err;
    text_replace(setting, render_address(*setting, &err));
    if (!*setting)
        diagnostics_error(expander->diagnostics, where, "the template of %s: %s", path, err.message);
    else if (!**setting || **setting == ':')
        diagnostics_error(expander->diagnostics, where,
                          "the template of %s matches nothing on this machine: \"ip address\" lists what "
                          "there is",
                          path);
    else
        return;
    free_text(setting);
}

/* Nomad takes several addresses for its API, with spaces between them. */
static void keep_first_listener(const struct expander *expander, char *addresses)
{
    char *rest = addresses ? strpbrk(text_trim(addresses), SPACES) : NULL;
    if (!rest)
        return;
    *rest = '\0';
    diagnostics_warn(expander->diagnostics, config_files_where(expander->files, "addresses.http"),
                     "muster listens on the first of these only, %s. For all of this machine's addresses, "
                     "write: http = \"0.0.0.0\"",
                     addresses);
}

void config_expand_addresses(struct agent_config *config, const struct config_files *files,
                             struct diagnostics *diagnostics)
{
    const struct expander expander = {files, diagnostics};
    expand(&expander, "bind_addr", &config->bind_addr);
    expand(&expander, "addresses.http", &config->addresses.http);
    keep_first_listener(&expander, config->addresses.http);
    expand(&expander, "addresses.rpc", &config->addresses.rpc);
    expand(&expander, "advertise.http", &config->advertise.http);
    expand(&expander, "advertise.rpc", &config->advertise.rpc);
    expand(&expander, "client.network_interface", &config->client.network_interface);
    vec_each (network, &config->client.host_networks) {
        AUTO(free_text) char *cidr = text_format("client.host_network:%s.cidr", network->name);
        AUTO(free_text) char *interface = text_format("client.host_network:%s.interface", network->name);
        expand(&expander, cidr, &network->cidr);
        expand(&expander, interface, &network->interface);
    }
    if (config->consul)
        expand(&expander, "consul.address", &config->consul->address);
}
