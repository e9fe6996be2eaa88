/* One connection's TLS, for stream.c. */
#pragma once

#include "base/text.h"
#include "net/tls.h"

#include <openssl/types.h>

/* A client's session sends and verifies `server_name`; a server's is given NULL. NULL on failure. */
SSL *tls_session_new(struct tls *tls, const char *server_name);
/* Says why a session failed, given the first of OpenSSL's error codes. */
const char *tls_session_problem(const SSL *session, unsigned long code);
