/* What go-sockaddr's templates can ask about one address of an interface. */
#pragma once

#include "lang/template/template.h"

/* False for an attribute that there is not. */
bool interface_attribute(const struct interface_address *interface, const char *name, struct buf *out);

/* Both give 1 or 0, and -1 for a flag or an RFC that they do not know. */
int interface_has_flag(const struct interface_address *interface, const char *flag);
int interface_is_in_rfc(const struct interface_address *interface, const char *number);

/* `what` is "address", "network" or "mask". False when it, or the value, makes no sense. */
bool interface_adjust(struct interface_address *interface, const char *what, const char *value);
