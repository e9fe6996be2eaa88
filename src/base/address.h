/* IP addresses as values, so that nobody joins or splits them by hand. */
#pragma once

#include "base/mem.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* Zeroed, it is no address. */
struct ip {
    sa_family_t family; /* AF_INET, AF_INET6 or AF_UNSPEC */
    uint8_t bytes[16];  /* IPv4 uses the first four. */
};

struct ip_text {
    char text[INET6_ADDRSTRLEN];
};

/* Takes a bare address. An IPv4-mapped one becomes IPv4. */
bool ip_parse(const char *text, struct ip *out);
/* Bare, and empty for no address. */
struct ip_text ip_text(const struct ip *ip);
bool ip_equal(const struct ip *a, const struct ip *b);
bool ip_is_loopback(const struct ip *ip);
/* 0.0.0.0 or :: */
bool ip_is_any(const struct ip *ip);

struct cidr {
    struct ip ip;
    unsigned bits;
};

bool cidr_parse(const char *text, struct cidr *out);
bool cidr_contains(const struct cidr *cidr, const struct ip *ip);

socklen_t ip_to_sockaddr(const struct ip *ip, uint16_t port, struct sockaddr_storage *out);
/* False for other families. `port` may be NULL. */
bool ip_from_sockaddr(const struct sockaddr *address, struct ip *out, uint16_t *port);

/* "host:port", with brackets around an IPv6 host. */
char *host_port_join(const char *host, int64_t port);
/* Takes "host", "host:port", "[v6]", "[v6]:port" or a bare IPv6 address. `*port` is left alone when
 * the text has none. On success the caller frees `*host`. */
bool host_port_split(const char *text, char **host, uint16_t *port);
