#include "base/address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

static struct ip from_ipv4(const void *bytes)
{
    struct ip ip = {.family = AF_INET};
    memcpy(ip.bytes, bytes, 4);
    return ip;
}

static struct ip from_ipv6(const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        return from_ipv4(address->s6_addr + 12);
    struct ip ip = {.family = AF_INET6};
    memcpy(ip.bytes, address, sizeof ip.bytes);
    return ip;
}

bool ip_parse(const char *text, struct ip *out)
{
    struct in6_addr address;
    if (inet_pton(AF_INET, text_or_empty(text), &address) == 1)
        *out = from_ipv4(&address);
    else if (inet_pton(AF_INET6, text_or_empty(text), &address) == 1)
        *out = from_ipv6(&address);
    else
        return false;
    return true;
}

struct ip_text ip_text(const struct ip *ip)
{
    struct ip_text out = {""};
    if (ip->family != AF_UNSPEC)
        inet_ntop(ip->family, ip->bytes, out.text, sizeof out.text);
    return out;
}

bool ip_equal(const struct ip *a, const struct ip *b)
{
    return a->family == b->family && memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool ip_is_loopback(const struct ip *ip)
{
    if (ip->family == AF_INET)
        return ip->bytes[0] == 127;
    return ip_equal(ip, &(struct ip){.family = AF_INET6, .bytes[15] = 1});
}

bool ip_is_any(const struct ip *ip)
{
    return ip->family != AF_UNSPEC && ip_equal(ip, &(struct ip){.family = ip->family});
}

bool cidr_parse(const char *text, struct cidr *out)
{
    const char *slash = strchr(text_or_empty(text), '/');
    if (!slash)
        return false;
    AUTO(free_text) char *address = mem_dup(text, (size_t)(slash - text));
    struct ip ip;
    uint64_t bits;
    if (!ip_parse(address, &ip) || !text_to_uint(slash + 1, &bits) ||
        bits > (ip.family == AF_INET ? 32 : 128))
        return false;
    *out = (struct cidr){.ip = ip, .bits = (unsigned)bits};
    return true;
}

bool cidr_contains(const struct cidr *cidr, const struct ip *ip)
{
    size_t whole = cidr->bits / 8;
    unsigned rest = cidr->bits % 8;
    return ip->family == cidr->ip.family && memcmp(ip->bytes, cidr->ip.bytes, whole) == 0 &&
           (rest == 0 || (ip->bytes[whole] ^ cidr->ip.bytes[whole]) >> (8 - rest) == 0);
}

socklen_t ip_to_sockaddr(const struct ip *ip, uint16_t port, struct sockaddr_storage *out)
{
    *out = (struct sockaddr_storage){0};
    if (ip->family == AF_INET6) {
        struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
        memcpy(&address.sin6_addr, ip->bytes, sizeof address.sin6_addr);
        memcpy(out, &address, sizeof address);
        return sizeof address;
    }
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&address.sin_addr, ip->bytes, sizeof address.sin_addr);
    memcpy(out, &address, sizeof address);
    return sizeof address;
}

bool ip_from_sockaddr(const struct sockaddr *address, struct ip *out, uint16_t *port)
{
    in_port_t found;
    if (address && address->sa_family == AF_INET) {
        struct sockaddr_in ipv4;
        memcpy(&ipv4, address, sizeof ipv4);
        *out = from_ipv4(&ipv4.sin_addr);
        found = ipv4.sin_port;
    } else if (address && address->sa_family == AF_INET6) {
        struct sockaddr_in6 ipv6;
        memcpy(&ipv6, address, sizeof ipv6);
        *out = from_ipv6(&ipv6.sin6_addr);
        found = ipv6.sin6_port;
    } else {
        return false;
    }
    if (port)
        *port = ntohs(found);
    return true;
}

char *host_port_join(const char *host, int64_t port)
{
    host = text_or_empty(host);
    bool needs_brackets = strchr(host, ':') && *host != '[';
    return text_format(needs_brackets ? "[%s]:%" PRId64 : "%s:%" PRId64, host, port);
}

bool host_port_split(const char *text, char **host, uint16_t *port)
{
    const char *start = text_or_empty(text);
    const char *end = strchrnul(start, ':');
    const char *rest = end;
    if (*start == '[') {
        end = strchr(++start, ']');
        if (!end)
            return false;
        rest = end + 1;
    } else if (*end && strchr(end + 1, ':')) {
        end = rest = strchr(end, '\0');
    }
    uint64_t number = *port;
    if (*rest && (*rest != ':' || !text_to_uint(rest + 1, &number) || number > UINT16_MAX))
        return false;
    *host = mem_dup(start, (size_t)(end - start));
    *port = (uint16_t)number;
    return true;
}
