/* What is stored of a secret that only has to be recognised. */
#pragma once

/* SHA-256, in hexadecimal. The secrets are random and long, so one fast hash protects them. */
char *secret_hash(const char *secret);
