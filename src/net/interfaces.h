/* This machine's network interfaces. */
#pragma once

#include "lang/template/template.h"

/* Adds every IP address of every interface, in the kernel's order. */
int interfaces_read(struct interface_addresses *out, struct error *err);
/* The same for a template_host, where a failure reads as no addresses. */
void interfaces_list(struct interface_addresses *out);
/* The device of the default route, for IPv4 or else for IPv6; or NULL. The caller frees it. */
char *interfaces_default_device(void);
