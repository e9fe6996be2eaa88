/* An IP address of either family as one number, for arithmetic on networks. */
#pragma once

#include "base/address.h"

typedef unsigned __int128 address_bits;

static inline unsigned ip_width(const struct ip *ip)
{
    return ip->family == AF_INET ? 32 : 128;
}

static inline address_bits ip_bits(const struct ip *ip)
{
    address_bits bits = 0;
    for (unsigned i = 0; i < ip_width(ip) / 8; i++)
        bits = bits << 8 | ip->bytes[i];
    return bits;
}

/* Another address of the same family. */
static inline struct ip ip_with_bits(struct ip ip, address_bits bits)
{
    for (unsigned i = ip_width(&ip) / 8; i-- > 0; bits >>= 8)
        ip.bytes[i] = (uint8_t)bits;
    return ip;
}

/* A number whose lowest `count` bits are set. */
static inline address_bits low_bits(int64_t count)
{
    return count >= 128 ? ~(address_bits)0 : ((address_bits)1 << count) - 1;
}
