#include "symbols/user/demangle.h"

#include <ctype.h>
#include <stdio.h>

#include "base/buffer.h"
#include "config.h"

#if HAVE_DEMANGLE
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

static char *from_rust(const char *symbol)
{
	return starts_with(symbol, "_ZN") || starts_with(symbol, "_R") ? rust_demangle(symbol, 0)
								       : NULL;
}

static char *from_cxx(const char *symbol)
{
	return starts_with(symbol, "_Z") ? cplus_demangle_v3(symbol, DMGL_ANSI) : NULL;
}
#else
static char *from_rust(const char *symbol)
{
	return NULL;
}

static char *from_cxx(const char *symbol)
{
	return NULL;
}
#endif

static bool is_word(char c)
{
	return isalnum((uint8_t)c) || c == '_';
}

/* The length of an "operator<<" or "operator()" at `at`, whose brackets match nothing; or 0. */
static size_t operator_length(const char *name, const char *at)
{
	static const char *const signs[] = {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
					    ">>", "<=", ">=",  "->",  "<",   ">"};
	size_t length = strlen("operator");

	if (!starts_with(at, "operator") || (at > name && is_word(at[-1])))
		return 0;
	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (starts_with(at + length, signs[i]))
			return length + strlen(signs[i]);
	return 0;
}

/* What follows the operator, bracketed group or single character at `at`. */
static const char *skip_piece(const char *name, const char *at)
{
	size_t round = 0, angle = 0;

	do {
		size_t length = operator_length(name, at);

		/* Inside other brackets, < and > may be comparisons. */
		if (!length && strchr("([{", *at))
			round++;
		else if (!length && strchr(")]}", *at))
			round -= !!round;
		else if (!length && !round && *at == '<')
			angle++;
		else if (!length && !round && *at == '>')
			angle -= !!angle;
		at += length ? length : 1;
	} while (*at && (round || angle));
	return at;
}

static const char *skip_qualifiers(const char *at)
{
	static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};

	for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
		if (starts_with(at, qualifiers[i]))
			at += strlen(qualifiers[i]);
	return at;
}

char *shorten_name(const char *full)
{
	CLEANUP(buffer_free) struct buffer name = {0};

	for (const char *at = full, *next; *at; at = next) {
		next = skip_piece(full, at);
		if (*at == '(' && !starts_with(at, "(anonymous namespace)"))
			next = skip_qualifiers(next);
		else if (!starts_with(at, "[abi:"))
			buffer_add(&name, at, next - at);
	}
	return buffer_take(&name);
}

char *strip_template_arguments(const char *name)
{
	CLEANUP(buffer_free) struct buffer plain = {0};

	for (const char *at = name, *next; *at; at = next) {
		next = skip_piece(name, at);
		/* A Rust name may begin with "<Type as Trait>". */
		if ((*at != '<' || at == name) && !starts_with(at, " <"))
			buffer_add(&plain, at, next - at);
	}
	return buffer_take(&plain);
}

char *demangle_short(const char *symbol)
{
	/* Rust first: its older names are valid C++ names too, with a hash at the end. */
	char *rust = from_rust(symbol);

	if (rust)
		return rust;
	/* This leaves the parameters of the function around a lambda or a local class. */
	AUTO(free) char *cxx = from_cxx(symbol);

	if (!cxx)
		return strdup(symbol);
	AUTO(free) char *name = shorten_name(cxx);
	char *with_suffix;

	if (!name || asprintf(&with_suffix, "%s%s", name, strchrnul(symbol, '.')) < 0)
		return NULL;
	return with_suffix;
}
