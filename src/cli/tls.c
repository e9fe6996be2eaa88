/* The commands that make an authority and certificates for the `tls` block, under Nomad's file names. */
#include "net/tls.h"
#include "base/address.h"
#include "base/clock.h"
#include "base/file.h"
#include "catalog/connect/certificates.h"
#include "cli/output.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CA_NAME "nomad-agent-ca"
#define DAY (24 * HOUR)
/* For machines whose clocks are a little behind. */
#define BACKDATING (5 * MINUTE)

enum {
    PEM_MAX_BYTES = 1 << 20,
    DAYS_MAX = 36500
};

static int set_validity(const struct invocation *invocation, int64_t days, struct certificate_order *order,
                        struct error *err)
{
    flag_value(invocation, "days", &days);
    if (days < 1 || days > DAYS_MAX)
        return error_set(err, "-days must be from 1 to %d", DAYS_MAX);
    order->not_before = clock_wall() - BACKDATING;
    order->not_after = clock_wall() + days * DAY;
    return 0;
}

static int create_file(const char *path, const char *text, mode_t mode, struct error *err)
{
    AUTO(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return error_errno(err, "create %s", path);
    if (file_write_all(fd, text, strlen(text), err) == 0)
        return 0;
    unlink(path);
    return error_wrap(err, "%s", path);
}

/* Makes a key and its certificate, and writes both or neither. Never over another file. */
static int issue(const char *stem, struct certificate_order order, struct error *err)
{
    AUTO(key_pair_clear) struct key_pair pair = {0};
    if (key_pair_generate(&pair, err) < 0)
        return -1;
    order.public_key = pair.public_key;
    if (!order.issuer)
        order.issuer_key = pair.private_key;
    AUTO(free_text) char *certificate = certificate_issue(&order, err);
    AUTO(free_text) char *path = text_format("%s.pem", stem);
    AUTO(free_text) char *key_path = text_format("%s-key.pem", stem);
    if (!certificate || create_file(path, certificate, 0644, err) < 0)
        return -1;
    if (create_file(key_path, pair.private_key, 0600, err) < 0) {
        unlink(path);
        return -1;
    }
    say("==> Certificate saved to %s\n==> Its key saved to %s\n", path, key_path);
    return 0;
}

static int create_authority(const struct invocation *invocation)
{
    struct certificate_order order = {.common_name =
                                          text_or(flag_text(invocation, "common-name"), "muster agent CA")};
    struct error err;
    if (set_validity(invocation, 1825, &order, &err) < 0 || issue(CA_NAME, order, &err) < 0)
        return fail_with(&err);
    return 0;
}

/* NULL unless exactly one is asked for. */
static const char *chosen_role(const struct invocation *invocation)
{
    static const char *const roles[] = {"server", "client", "cli"};
    const char *chosen = NULL;
    for (size_t i = 0; i < ARRAY_LEN(roles); i++) {
        if (chosen && flag_is_on(invocation, roles[i]))
            return NULL;
        if (flag_is_on(invocation, roles[i]))
            chosen = roles[i];
    }
    return chosen;
}

static int read_pem(const char *path, char **text, struct error *err)
{
    AUTO(buf_clear) struct buf content = {0};
    if (file_read(path, PEM_MAX_BYTES, &content, err) < 0)
        return error_wrap(err, "the authority, which \"muster tls ca create\" makes");
    *text = buf_take(&content);
    return 0;
}

static int create_certificate(const struct invocation *invocation)
{
    const char *role = chosen_role(invocation);
    if (!role)
        return fail("give exactly one of -server, -client and -cli");
    const char *region = text_or(flag_text(invocation, "region"), "global");
    AUTO(free_text) char *name = tls_role_name(role, region);
    AUTO(strlist_clear) struct strlist names = {0};
    strlist_add(&names, name);
    strlist_add(&names, "localhost");
    flag_all(invocation, "additional-dnsname", &names);
    AUTO(strlist_clear) struct strlist addresses = {0};
    if (!text_equal(role, "cli"))
        strlist_add(&addresses, "127.0.0.1");
    flag_all(invocation, "additional-ipaddress", &addresses);
    vec_each (address, &addresses)
        if (!ip_parse(*address, &(struct ip){0}))
            return fail("\"%s\" is not an IP address", *address);

    AUTO(free_text) char *authority = NULL;
    AUTO(free_secret) char *authority_key = NULL;
    struct error err;
    if (read_pem(text_or(flag_text(invocation, "ca"), CA_NAME ".pem"), &authority, &err) < 0 ||
        read_pem(text_or(flag_text(invocation, "key"), CA_NAME "-key.pem"), &authority_key, &err) < 0)
        return fail_with(&err);
    struct certificate_order order = {.common_name = name,
                                      .dns_names = names,
                                      .addresses = addresses,
                                      .issuer = authority,
                                      .issuer_key = authority_key};
    AUTO(free_text) char *stem = text_format("%s-%s-nomad", region, role);
    if (set_validity(invocation, 365, &order, &err) < 0 || issue(stem, order, &err) < 0)
        return fail_with(&err);
    if (text_equal(role, "server"))
        say("==> Whoever has this key can act as a server: keep it off other machines.\n");
    return 0;
}

static const struct flag authority_flags[] = {
    {"common-name", "TEXT", "The authority's name."},
    {"days", "NUMBER", "How long it is valid. The default is five years.", &type_int},
    {0},
};

static const struct flag certificate_flags[] = {
    {"server", NULL, "For a server, whether or not it is a node too."},
    {"client", NULL, "For a node."},
    {"cli", NULL, "For a person or a tool, where verify_https_client is on."},
    {"region", "NAME", "The agent's region. The default is global."},
    {"additional-dnsname", "NAME", "One more name by which the agent is reached. May be repeated."},
    {"additional-ipaddress", "ADDRESS", "The same for an address."},
    {"days", "NUMBER", "How long it is valid. The default is one year.", &type_int},
    {"ca", "PATH", "The authority's certificate. The default is " CA_NAME ".pem."},
    {"key", "PATH", "The authority's key. The default is " CA_NAME "-key.pem."},
    {0},
};

const struct command tls_commands[] = {
    {
        .name = "tls ca create",
        .summary = "Make a certificate authority for a cluster, in the current directory",
        .example = "muster tls ca create",
        .flags = {authority_flags},
        .run = create_authority,
    },
    {
        .name = "tls cert create",
        .summary = "Make a certificate and its key, in the current directory",
        .example = "muster tls cert create -server -additional-dnsname=muster.example.com\nmuster tls cert "
                   "create -client",
        .flags = {certificate_flags},
        .run = create_certificate,
    },
    {0},
};
