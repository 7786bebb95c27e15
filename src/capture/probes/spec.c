#include "capture/probes/spec.h"

#include <ctype.h>

#include "base/util.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define LONGEST_ARGUMENT_NAME 32

static char *trim(char *text)
{
	size_t length = strlen(text += strspn(text, " \t"));

	while (length && isblank((uint8_t)text[length - 1]))
		text[--length] = '\0';
	return text;
}

/* One that is not half of "::". */
static char *single_colon(char *text)
{
	for (char *at = text; (at = strchr(at, ':')); at += 2)
		if (at[1] != ':')
			return at;
	return NULL;
}

static bool is_identifier(const char *text)
{
	return *text && !isdigit((uint8_t)*text) && !text[strspn(text, WORD_CHARACTERS)];
}

static bool is_one_of(const char *text, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(text, words[i]))
			return true;
	return false;
}

static bool starts_fetch(const char *word)
{
	size_t length = strspn(word, WORD_CHARACTERS);

	return length ? word[length] == '=' : *word && strchr("%$@+-\\", *word);
}

/* Cuts "a=%di b=%si" off the end. A C++ name may hold spaces too. */
static bool take_fetches(struct probe_spec *spec, char *text)
{
	for (char *space = text; (space = strchr(space, ' ')); space++) {
		if (starts_fetch(space + 1)) {
			*space = '\0';
			return strings_split(&spec->fetches, space + 1, " \t");
		}
	}
	return true;
}

static int check_type(const char *type, struct error *err)
{
	static const char *const types[] = {"s8",     "s16",     "s32",    "s64", "u8",  "u16",
					    "u32",    "u64",     "x8",     "x16", "x32", "x64",
					    "string", "ustring", "symbol", "str"};

	if (is_one_of(type, types, COUNT_OF(types)))
		return 0;
	return fail_usage(
		err,
		"\"%s\" is not a type of argument\n"
		"The types are s8 to s64, u8 to u64, x8 to x64 (hex), string, ustring, str and symbol.",
		type);
}

static int add_argument(struct probe_spec *spec, char *text, struct error *err)
{
	static const char *const c_types[] = {"void", "bool",  "char",   "short",    "int",
					      "long", "float", "double", "unsigned", "size_t"};
	char *colon = single_colon(text);

	if (colon)
		*colon = '\0';
	const char *name = trim(text), *type = colon ? trim(colon + 1) : NULL;

	if (!is_identifier(name) || (!type && is_one_of(name, c_types, COUNT_OF(c_types))))
		return fail_usage(
			err,
			"\"%s\" is not an argument\n"
			"Parentheses hold NAME:TYPE by position, as in (path:string, n:s32), and never\n"
			"a C++ signature: all overloads are probed.",
			name);
	if (strlen(name) > LONGEST_ARGUMENT_NAME)
		return fail_usage(err, "the name %s is longer than the kernel's limit of %d", name,
				  LONGEST_ARGUMENT_NAME);
	if (spec->argument_count == MOST_ARGUMENTS)
		return fail_usage(err, "at most %d arguments can be listed", MOST_ARGUMENTS);
	if (type && check_type(type, err))
		return -1;

	struct spec_argument *argument = &spec->arguments[spec->argument_count++];

	argument->name = intern(&spec->strings, bytes_of(name));
	argument->type = type ? intern(&spec->strings, bytes_of(type)) : NULL;
	return argument->name && (argument->type || !type) ? 0 : fail_memory(err);
}

static size_t count_of(const char *text, char wanted)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == wanted;
	return count;
}

/* Cuts "(a:s32, b)" off the end. Go's "main.(*T).Get" and C++'s "operator()" are names. */
static int take_arguments(struct probe_spec *spec, char *text, struct error *err)
{
	if (count_of(text, '(') != count_of(text, ')'))
		return fail_usage(err, "its parentheses do not match");
	if (!ends_with(text, ")") || ends_with(text, "operator()"))
		return 0;
	char *list = strrchr(text, '(');

	text[strlen(text) - 1] = '\0';
	*list++ = '\0';
	spec->lists_arguments = true;
	if (!*trim(list))
		return 0;
	for (char *item; (item = strsep(&list, ","));)
		if (add_argument(spec, item, err))
			return -1;
	return 0;
}

static bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, starts_with(text, "0x") ? 16 : 10);
	return isdigit((uint8_t)*text) && !*end && !errno;
}

static int parse_place(struct probe_spec *spec, char *text, bool is_user, struct error *err)
{
	char *colon = single_colon(text), *plus = strrchr(text, '+');
	uint64_t number;

	if (is_user && *text == '%') {
		spec->form = SPEC_USDT;
		if (!*++text || *text == ':' || ends_with(text, ":"))
			return fail_usage(err,
					  "it names no USDT probe\nWrite BINARY:%%PROVIDER:NAME.");
	} else if (starts_with(text, "0x")) {
		spec->form = SPEC_ADDRESS;
		if (!parse_number(text, &spec->number))
			return fail_usage(err, "%s is not an address", text);
	} else if (colon && is_user && parse_number(colon + 1, &number)) {
		if (!number || number > INT32_MAX)
			return fail_usage(err, "%s is not a line number", colon + 1);
		spec->form = SPEC_LINE;
		spec->number = number;
		*colon = '\0';
	} else if (plus && parse_number(plus + 1, &number)) {
		spec->number = number;
		*plus = '\0';
	}
	if (!*text)
		return fail_usage(err, "it names no function");
	spec->name = intern(&spec->strings, bytes_of(text));
	return spec->name ? 0 : fail_memory(err);
}

/* Returns what follows the binary or module. */
static char *take_object(struct probe_spec *spec, char *text)
{
	char *colon = single_colon(text);

	spec->object = intern(&spec->strings, (struct bytes){text, colon ? colon - text : 0});
	return colon ? colon + 1 : text;
}

static int parse(struct probe_spec *spec, char *text, bool is_user, struct error *err)
{
	/* A path may hold spaces and parentheses; a kernel probe's only other colons are types. */
	if (is_user)
		text = take_object(spec, text);
	if (is_user && spec->object && !*spec->object)
		return fail_usage(err,
				  "it names no binary\n"
				  "Write BINARY:FUNCTION, as in ./server:main or libc:malloc.");
	if (strpbrk(text, "\n\r"))
		return fail_usage(err, "it holds a line break");
	if (!take_fetches(spec, text))
		return fail_memory(err);
	if (take_arguments(spec, text = trim(text), err))
		return -1;
	if (!is_user)
		text = take_object(spec, text);
	return spec->object ? parse_place(spec, trim(text), is_user, err) : fail_memory(err);
}

int probe_spec_parse(struct probe_spec *spec, const char *text, bool is_user, struct error *err)
{
	AUTO(free) char *copy = strdup(text);

	spec->text = text;
	if (!copy)
		return fail_memory(err);
	return parse(spec, copy, is_user, err) ? error_context(err, "bad probe '%s'", text) : 0;
}

void probe_spec_free(struct probe_spec *spec)
{
	strings_free(&spec->fetches);
	intern_free(&spec->strings);
}
