#include "lang/template/interface.h"

#include "base/address_bits.h"

#include <net/if.h>
#include <string.h>

static address_bits host_mask(const struct cidr *cidr)
{
    return low_bits(ip_width(&cidr->ip) - cidr->bits);
}

static bool is_in_any(const struct ip *ip, const char *networks)
{
    AUTO(strlist_clear) struct strlist all = {0};
    strlist_split(&all, networks, ' ');
    struct cidr network;
    vec_each (text, &all)
        if (cidr_parse(*text, &network) && cidr_contains(&network, ip))
            return true;
    return false;
}

#define RFC_1918 "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16"
#define LINK_LOCAL "169.254.0.0/16 fe80::/10"
#define FOR_DOCUMENTS "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24"
#define NOT_FORWARDABLE                                                                            \
    "0.0.0.0/8 127.0.0.0/8 192.0.0.0/24 240.0.0.0/4 ::/127 2001:db8::/32 2001:10::/28 " LINK_LOCAL \
    " " FOR_DOCUMENTS

int interface_is_in_rfc(const struct interface_address *interface, const char *number)
{
    static const char *const rfcs[][2] = {
        {"1122", "0.0.0.0/8 127.0.0.0/8"},
        {"1918", RFC_1918},
        {"2544", "198.18.0.0/15"},
        {"3849", "2001:db8::/32"},
        {"3927", "169.254.0.0/16"},
        {"4193", "fc00::/7"},
        {"5737", FOR_DOCUMENTS},
        {"6598", "100.64.0.0/10"},
        {"6890",
         RFC_1918 " " NOT_FORWARDABLE " 100.64.0.0/10 192.88.99.0/24 198.18.0.0/15 64:ff9b::/96 100::/64"
                  " 2001::/23 2002::/16 fc00::/7"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rfcs); i++)
        if (text_equal(number, rfcs[i][0]))
            return is_in_any(&interface->address.ip, rfcs[i][1]);
    return -1;
}

static const struct {
    const char *name;
    unsigned bit;
} link_flags[] = {
    {"up", IFF_UP},
    {"broadcast", IFF_BROADCAST},
    {"loopback", IFF_LOOPBACK},
    {"pointtopoint", IFF_POINTOPOINT},
    {"multicast", IFF_MULTICAST},
    {"running", IFF_RUNNING},
};

int interface_has_flag(const struct interface_address *interface, const char *flag)
{
    static const struct {
        const char *name, *networks;
        bool is_inside;
    } kinds[] = {
        {"forwardable", NOT_FORWARDABLE, false},
        {"global unicast", "0.0.0.0/32 127.0.0.0/8 224.0.0.0/4 ::/127 ff00::/8 " LINK_LOCAL, false},
        {"link-local unicast", LINK_LOCAL, true},
        {"link-local multicast", "224.0.0.0/24 ff02::/16", true},
        {"interface-local multicast", "ff01::/16", true},
        {"unspecified", "0.0.0.0/32 ::/128", true},
    };
    if (text_equal(flag, "down"))
        return !(interface->flags & IFF_UP);
    for (size_t i = 0; i < ARRAY_LEN(link_flags); i++)
        if (text_equal(text_equal(flag, "point-to-point") ? "pointtopoint" : flag, link_flags[i].name))
            return (interface->flags & link_flags[i].bit) != 0;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (text_equal(flag, kinds[i].name))
            return is_in_any(&interface->address.ip, kinds[i].networks) == kinds[i].is_inside;
    return -1;
}

static void add_flags(unsigned flags, struct buf *out)
{
    size_t start = out->len;
    for (size_t i = 0; i < ARRAY_LEN(link_flags); i++)
        if (flags & link_flags[i].bit)
            buf_printf(out, "%s%s", out->len > start ? "|" : "", link_flags[i].name);
}

/* The attributes that are addresses. */
static bool derive_address(const struct cidr *cidr, const char *name, address_bits *out)
{
    address_bits bits = ip_bits(&cidr->ip);
    address_bits host = host_mask(cidr);
    bool has_reserved_ends = cidr->ip.family == AF_INET && host > 1;
    const struct {
        const char *name;
        address_bits bits;
    } all[] = {
        {"address", bits},
        {"host", bits},
        {"network", bits & ~host},
        {"netmask", ~host},
        {"broadcast", bits | host},
        {"first_usable", (bits & ~host) + has_reserved_ends},
        {"last_usable", (bits | host) - has_reserved_ends},
    };
    for (size_t i = 0; i < ARRAY_LEN(all); i++) {
        *out = all[i].bits;
        if (text_equal(name, all[i].name))
            return true;
    }
    return false;
}

bool interface_attribute(const struct interface_address *interface, const char *name, struct buf *out)
{
    const struct cidr *cidr = &interface->address;
    address_bits derived;
    if (derive_address(cidr, name, &derived)) {
        struct ip ip = ip_with_bits(cidr->ip, derived);
        buf_add_text(out, ip_text(&ip).text);
    } else if (text_equal(name, "string")) {
        buf_printf(out, host_mask(cidr) ? "%s/%u" : "%s", ip_text(&cidr->ip).text, cidr->bits);
    } else if (text_equal(name, "name")) {
        buf_add_text(out, interface->name);
    } else if (text_equal(name, "type")) {
        buf_add_text(out, cidr->ip.family == AF_INET ? "IPv4" : "IPv6");
    } else if (text_equal(name, "flags")) {
        add_flags(interface->flags, out);
    } else if (text_equal(name, "size")) {
        buf_printf(out, "%.0f", (double)host_mask(cidr) + 1);
    } else if (text_equal(name, "mask_bits") || text_equal(name, "port")) {
        buf_add_uint(out, name[0] == 'm' ? cidr->bits : 0);
    } else {
        return false;
    }
    return true;
}

bool interface_adjust(struct interface_address *interface, const char *what, const char *value)
{
    struct cidr *cidr = &interface->address;
    address_bits bits = ip_bits(&cidr->ip);
    address_bits host = host_mask(cidr);
    int64_t amount;
    if (!text_to_int(value + (*value == '+'), &amount))
        return false;
    if (text_equal(what, "mask") && amount >= 0 && amount <= ip_width(&cidr->ip)) {
        bits &= ~host_mask(&(struct cidr){cidr->ip, (unsigned)amount});
        cidr->bits = MIN(cidr->bits, (unsigned)amount);
    } else if (text_equal(what, "address")) {
        bits += (address_bits)amount;
    } else if (text_equal(what, "network")) {
        bits = (bits & ~host) | ((address_bits)amount & host);
    } else {
        return false;
    }
    cidr->ip = ip_with_bits(cidr->ip, bits);
    return true;
}
