/* For AUTO: the OpenSSL objects that several folders use. */
#pragma once

#include "base/mem.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

DEFINE_CLEANUP(free_bio, BIO, BIO_free)
DEFINE_CLEANUP(free_key, EVP_PKEY, EVP_PKEY_free)
DEFINE_CLEANUP(free_key_context, EVP_PKEY_CTX, EVP_PKEY_CTX_free)
DEFINE_CLEANUP(free_digest_context, EVP_MD_CTX, EVP_MD_CTX_free)
DEFINE_CLEANUP(free_x509, X509, X509_free)
DEFINE_CLEANUP(free_names, GENERAL_NAMES, GENERAL_NAMES_free)
DEFINE_CLEANUP(free_ssl_context, SSL_CTX, SSL_CTX_free)
