#include "lang/hcl/functions.h"

#include "base/address_bits.h"

enum {
    EXTENSION_MAX = 32
};

struct prefix {
    sa_family_t family;
    address_bits first;
    int64_t length, width; /* In bits: of the prefix, and of an address. */
};

static bool read_prefix(const struct call *call, struct prefix *out)
{
    struct cidr cidr;
    if (!cidr_parse(call_text(call, 0), &cidr))
        return call_fail(call, "\"%.60s\" is not a prefix such as \"10.0.0.0/8\"", call_text(call, 0));
    *out = (struct prefix){cidr.ip.family, ip_bits(&cidr.ip), cidr.bits, ip_width(&cidr.ip)};
    out->first &= ~low_bits(out->width - out->length);
    return call_spend(call, 20);
}

static struct ip_text address_text(const struct prefix *prefix, address_bits address)
{
    struct ip ip = ip_with_bits((struct ip){prefix->family}, address);
    return ip_text(&ip);
}

static const struct term *subnet_term(const struct call *call, const struct prefix *prefix,
                                      address_bits first, int64_t extension)
{
    AUTO(free_text)
    char *text = text_format("%s/%d", address_text(prefix, first).text, (int)(prefix->length + extension));
    return term_text(call->arena, text);
}

static bool check_extension(const struct call *call, const struct prefix *prefix, int64_t extension,
                            int least)
{
    int most = (int)MIN(prefix->width - prefix->length, EXTENSION_MAX);
    return (extension >= least && extension <= most) ||
           call_fail(call, "this prefix can be extended by %d to %d bits", least, most);
}

static const struct term *run_cidrhost(const struct call *call)
{
    struct prefix prefix = {0};
    if (!read_prefix(call, &prefix))
        return NULL;
    address_bits last = low_bits(prefix.width - prefix.length);
    int64_t host = call_int(call, 1);
    /* A negative number counts back from the end: -1 is the last address. */
    address_bits distance = (address_bits)(host < 0 ? -(host + 1) : host);
    if (distance > last)
        return call_fail(call, "a prefix of %d bits has no such host", (int)prefix.length);
    return term_text(call->arena,
                     address_text(&prefix, prefix.first + (host < 0 ? last - distance : distance)).text);
}

static const struct term *run_cidrnetmask(const struct call *call)
{
    struct prefix prefix = {0};
    if (!read_prefix(call, &prefix))
        return NULL;
    return term_text(call->arena, address_text(&prefix, ~low_bits(prefix.width - prefix.length)).text);
}

static const struct term *run_cidrsubnet(const struct call *call)
{
    struct prefix prefix = {0};
    int64_t extension = call_int(call, 1);
    int64_t number = call_int(call, 2);
    if (!read_prefix(call, &prefix) || !check_extension(call, &prefix, extension, 0))
        return NULL;
    if (number < 0 || (address_bits)number > low_bits(extension))
        return call_fail(call, "the subnet's number does not fit in %d bits", (int)extension);
    address_bits size = low_bits(prefix.width - prefix.length - extension) + 1;
    return subnet_term(call, &prefix, prefix.first + size * (address_bits)number, extension);
}

static const struct term *run_cidrsubnets(const struct call *call)
{
    struct prefix prefix = {0};
    if (!read_prefix(call, &prefix))
        return NULL;
    AUTO(free_vec) struct terms subnets = {0};
    address_bits taken = 0; /* The offset of the last address given out. */
    for (size_t i = 1; i < call->count; i++) {
        int64_t extension = call_int(call, i);
        if (!check_extension(call, &prefix, extension, 1) || !call_spend(call, 20))
            return NULL;
        address_bits hosts = low_bits(prefix.width - prefix.length - extension);
        if (i > 1 && (taken | hosts) == low_bits(prefix.width - prefix.length))
            return call_fail(call, "the prefix has no room for subnet %zu", i);
        address_bits offset = i > 1 ? (taken | hosts) + 1 : 0;
        vec_push(&subnets, subnet_term(call, &prefix, prefix.first + offset, extension));
        taken = offset | hosts;
    }
    return term_sequence(call->arena, TERM_LIST, &subnets);
}

const struct function network_functions[] = {
    {"cidrhost", "si", run_cidrhost},
    {"cidrnetmask", "s", run_cidrnetmask},
    {"cidrsubnet", "sii", run_cidrsubnet},
    {"cidrsubnets", "si*", run_cidrsubnets},
    {0},
};
