#include "capture/probes/btf.h"

#include "base/cursor.h"
#include "base/io.h"

#define BTF_MAGIC 0xeb9f
#define TYPE_HEAD_SIZE 12
#define INTEGER_IS_SIGNED (1U << 24)
#define DEEPEST_TYPEDEF 32
#define BIT_FIELD_SHIFT 24 /* a member's width lies above its offset */

/* Spelled out, since older kernel headers lack the later ones. */
enum kind {
	KIND_VOID,
	KIND_INT,
	KIND_POINTER,
	KIND_ARRAY,
	KIND_STRUCT,
	KIND_UNION,
	KIND_ENUM,
	KIND_FORWARD,
	KIND_TYPEDEF,
	KIND_VOLATILE,
	KIND_CONST,
	KIND_RESTRICT,
	KIND_FUNCTION,
	KIND_PROTOTYPE,
	KIND_VARIABLE,
	KIND_SECTION,
	KIND_FLOAT,
	KIND_DECLARATION_TAG,
	KIND_TYPE_TAG,
	KIND_ENUM64,
	KIND_COUNT,
};

struct type {
	uint32_t name;
	enum kind kind;
	bool is_signed;        /* of an enum */
	uint32_t count;        /* of members or parameters */
	uint32_t size_or_type; /* by kind */
	struct cursor rest;
};

static struct type read_type(struct bytes bytes)
{
	struct type type = {.rest = cursor_over(bytes, HOST_IS_BIG_ENDIAN)};

	type.name = cursor_uint(&type.rest, 4);

	uint32_t info = cursor_uint(&type.rest, 4);

	type.kind = info >> 24 & 0x1f;
	type.is_signed = info >> 31;
	type.count = info & 0xffff;
	type.size_or_type = cursor_uint(&type.rest, 4);
	return type;
}

static bool index_types(struct btf *btf, struct cursor *types)
{
	static const uint8_t once[KIND_COUNT] = {
		[KIND_INT] = 4, [KIND_ARRAY] = 12, [KIND_VARIABLE] = 4, [KIND_DECLARATION_TAG] = 4};
	static const uint8_t each[KIND_COUNT] = {
		[KIND_STRUCT] = 12,   [KIND_UNION] = 12,   [KIND_ENUM] = 8,
		[KIND_PROTOTYPE] = 8, [KIND_SECTION] = 12, [KIND_ENUM64] = 12};

	while (types->left && !types->failed) {
		struct type type = read_type((struct bytes){types->at, types->left});

		if (type.kind >= KIND_COUNT)
			return false;
		struct bytes bytes = cursor_bytes(types, TYPE_HEAD_SIZE + once[type.kind] +
								 each[type.kind] * type.count);

		if (!array_add(&btf->types, bytes))
			return false;
	}
	return !types->failed;
}

static struct bytes read_section(struct cursor *header, struct bytes file, uint64_t header_size)
{
	struct cursor body = cursor_over(file, HOST_IS_BIG_ENDIAN);

	cursor_bytes(&body, header_size + cursor_uint(header, 4));
	return cursor_bytes(&body, cursor_uint(header, 4));
}

void btf_load(struct btf *btf, const char *path)
{
	if (read_file(path, &btf->file))
		return;
	struct bytes file = buffer_bytes(&btf->file);
	struct cursor header = cursor_over(file, HOST_IS_BIG_ENDIAN);

	if (cursor_uint(&header, 2) != BTF_MAGIC || cursor_uint(&header, 1) != 1)
		return;
	cursor_uint(&header, 1);

	uint64_t size = cursor_uint(&header, 4);
	struct cursor types = cursor_over(read_section(&header, file, size), HOST_IS_BIG_ENDIAN);

	btf->strings = read_section(&header, file, size);
	if (!index_types(btf, &types))
		btf->types.count = 0;
}

void btf_free(struct btf *btf)
{
	buffer_free(&btf->file);
	array_free(&btf->types);
}

static const char *string_at(const struct btf *btf, uint32_t offset)
{
	struct cursor strings = cursor_over(btf->strings, false);

	cursor_bytes(&strings, offset);
	return cursor_string(&strings);
}

/* Without typedefs and qualifiers. */
static struct type type_by_id(const struct btf *btf, uint32_t id)
{
	for (int depth = 0; id && id <= btf->types.count && depth < DEEPEST_TYPEDEF; depth++) {
		struct type type = read_type(btf->types.items[id - 1]);

		if ((type.kind < KIND_TYPEDEF || type.kind > KIND_RESTRICT) &&
		    type.kind != KIND_TYPE_TAG)
			return type;
		id = type.size_or_type;
	}
	return (struct type){0};
}

/* Most of the kernel's char pointers are buffers, which hold anything and end nowhere. */
static bool is_text(const struct btf *btf, const struct type *pointer, const char *name)
{
	return (strstr(name, "name") || strstr(name, "path")) &&
	       !strcmp(string_at(btf, type_by_id(btf, pointer->size_or_type).name), "char");
}

static struct value value_of(const struct btf *btf, const struct call_abi *abi, const char *name,
			     uint32_t id)
{
	struct type type = type_by_id(btf, id);

	if (type.kind == KIND_POINTER)
		return (struct value){name,
				      is_text(btf, &type, name) ? VALUE_STRING : VALUE_POINTER,
				      abi->word_size};
	if ((type.kind != KIND_INT && type.kind != KIND_ENUM) ||
	    type.size_or_type > abi->word_size || __builtin_popcount(type.size_or_type) != 1)
		return (struct value){0};

	bool is_signed = type.kind == KIND_ENUM || cursor_uint(&type.rest, 4) & INTEGER_IS_SIGNED;

	return (struct value){name, is_signed ? VALUE_SIGNED : VALUE_UNSIGNED, type.size_or_type};
}

/* Stops at the first argument that is not one word, since the places of the rest are in doubt. */
static void read_prototype(const struct btf *btf, struct type prototype, const struct call_abi *abi,
			   struct signature *signature)
{
	signature->result = value_of(btf, abi, "", prototype.size_or_type);
	signature->result.place.base = abi->result;
	if (prototype.size_or_type && !signature->result.kind)
		return;
	for (size_t i = 0; i < MIN(prototype.count, MOST_ARGUMENTS); i++) {
		const char *name = string_at(btf, cursor_uint(&prototype.rest, 4));
		struct value value = value_of(btf, abi, name, cursor_uint(&prototype.rest, 4));

		if (!value.kind)
			break;
		value.place = call_abi_place(abi, i);
		signature->arguments[signature->count++] = value;
	}
}

bool btf_signature(const struct btf *btf, const char *function, const struct call_abi *abi,
		   struct signature *signature)
{
	*signature = (struct signature){0};
	array_each (bytes, &btf->types) {
		struct type type = read_type(*bytes);

		if (type.kind != KIND_FUNCTION || strcmp(string_at(btf, type.name), function) != 0)
			continue;
		struct type prototype = type_by_id(btf, type.size_or_type);

		if (prototype.kind == KIND_PROTOTYPE)
			read_prototype(btf, prototype, abi, signature);
		return prototype.kind == KIND_PROTOTYPE;
	}
	return false;
}

/* Looks within members that have no name too, as C does. Bit fields are not found. */
static bool find_member(const struct btf *btf, struct type *type, struct bytes name, uint64_t *bits,
			int depth)
{
	struct type outer = *type;

	for (uint32_t i = 0; (outer.kind == KIND_STRUCT || outer.kind == KIND_UNION) &&
			     i < outer.count && depth < DEEPEST_TYPEDEF;
	     i++) {
		const char *own = string_at(btf, cursor_uint(&outer.rest, 4));

		*type = type_by_id(btf, cursor_uint(&outer.rest, 4));
		uint64_t at = cursor_uint(&outer.rest, 4);

		if (at >> BIT_FIELD_SHIFT ||
		    !(*own ? bytes_equal(name, own)
			   : find_member(btf, type, name, bits, depth + 1)))
			continue;
		*bits += at;
		return true;
	}
	return false;
}

static struct bytes next_name(struct bytes *path)
{
	const char *dot = memchr(path->data, '.', path->size);
	struct bytes name = {path->data, dot ? (size_t)(dot - path->data) : path->size};

	*path = dot ? (struct bytes){dot + 1, path->size - name.size - 1} : (struct bytes){"", 0};
	return name;
}

bool btf_offset(const struct btf *btf, struct bytes path, uint64_t *offset)
{
	struct bytes name = next_name(&path);

	array_each (bytes, &btf->types) {
		struct type type = read_type(*bytes);
		struct bytes rest = path;
		uint64_t bits = 0;
		bool is_found =
			type.kind == KIND_STRUCT && bytes_equal(name, string_at(btf, type.name));

		while (is_found && rest.size)
			is_found = find_member(btf, &type, next_name(&rest), &bits, 0);
		*offset = bits / 8;
		if (is_found)
			return true;
	}
	return false;
}

static const char *split_string_at(const struct btf *btf, const struct btf *base, uint32_t offset)
{
	if (!base)
		return string_at(btf, offset);
	return offset < base->strings.size ? string_at(base, offset)
					   : string_at(btf, offset - base->strings.size);
}

static int64_t read_enumerator(struct type *type)
{
	uint64_t low = cursor_uint(&type->rest, 4);

	if (type->kind == KIND_ENUM64)
		return (int64_t)(low | cursor_uint(&type->rest, 4) << 32);
	return type->is_signed ? (int32_t)low : (int64_t)low;
}

void btf_each_constant(const struct btf *btf, const struct btf *base, btf_visitor *visit,
		       void *context)
{
	array_each (bytes, &btf->types) {
		struct type type = read_type(*bytes);

		if (type.kind == KIND_STRUCT)
			visit(context, split_string_at(btf, base, type.name), true,
			      type.size_or_type);
		while ((type.kind == KIND_ENUM || type.kind == KIND_ENUM64) && type.count--) {
			const char *name = split_string_at(btf, base, cursor_uint(&type.rest, 4));

			visit(context, name, false, read_enumerator(&type));
		}
	}
}
