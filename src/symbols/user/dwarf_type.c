#include "symbols/user/dwarf_type.h"

#include <dwarf.h>

#include "base/bytes.h"

/* Bounds the walk over a struct, which a damaged file can make endless. */
#define MOST_MEMBERS 256
/* An attribute of Go's own, which holds a type's reflect.Kind. */
#define GO_KIND 0x2900
#define GO_KIND_STRING 24

bool die_has_flag(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	bool flag;

	return !dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) && flag;
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? otherwise
										      : number;
}

/* Without typedefs and qualifiers. */
static bool type_of(Dwarf_Die *owner, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &attribute), type) &&
	       !dwarf_peel_type(type, type);
}

static bool points_to_text(Dwarf_Die *pointer)
{
	Dwarf_Die target;
	const char *name = type_of(pointer, &target) ? dwarf_diename(&target) : NULL;

	return name && !strcmp(name, "char") && dwarf_bytesize(&target) == 1;
}

static struct type_shape number_shape(uint64_t encoding, uint64_t size)
{
	if (size != 1 && size != 2 && size != 4 && size != 8)
		return (struct type_shape){TYPE_UNKNOWN};
	switch (encoding) {
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		return (struct type_shape){TYPE_INTEGER, VALUE_SIGNED, size};
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_boolean:
	case DW_ATE_UTF:
		return (struct type_shape){TYPE_INTEGER, VALUE_UNSIGNED, size};
	case DW_ATE_float:
		return (struct type_shape){TYPE_FLOAT, VALUE_NONE, size};
	default:
		return (struct type_shape){TYPE_UNKNOWN};
	}
}

static struct type_shape scalar_shape(Dwarf_Die *type)
{
	Dwarf_Die under;
	uint8_t address_size;

	switch (dwarf_tag(type)) {
	case DW_TAG_base_type:
		return number_shape(die_number(type, DW_AT_encoding, 0), dwarf_bytesize(type));
	case DW_TAG_enumeration_type:
		return number_shape(die_number(type_of(type, &under) ? &under : type,
					       DW_AT_encoding, DW_ATE_signed),
				    dwarf_bytesize(type));
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		if (!dwarf_diecu(type, &under, &address_size, NULL))
			break;
		bool is_text = dwarf_tag(type) == DW_TAG_pointer_type && points_to_text(type);

		return (struct type_shape){TYPE_INTEGER, is_text ? VALUE_STRING : VALUE_POINTER,
					   address_size};
	}
	return (struct type_shape){TYPE_UNKNOWN};
}

static bool is_struct(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

struct layout {
	unsigned integer_words;
	unsigned members;
};

static bool add_members(struct layout *layout, Dwarf_Die *type, uint64_t offset);

static bool add_member(struct layout *layout, Dwarf_Die *member, uint64_t offset)
{
	Dwarf_Die type;
	Dwarf_Word size;

	if (++layout->members > MOST_MEMBERS || dwarf_hasattr(member, DW_AT_bit_size) ||
	    !type_of(member, &type) || dwarf_aggregate_size(&type, &size))
		return false;
	if (is_struct(&type))
		return add_members(layout, &type, offset);
	if (dwarf_tag(&type) == DW_TAG_array_type &&
	    (dwarf_hasattr(&type, DW_AT_GNU_vector) || !type_of(&type, &type)))
		return false;

	struct type_shape shape = scalar_shape(&type);

	if (shape.class == TYPE_UNKNOWN || !shape.size || offset % shape.size)
		return false;
	if (shape.class == TYPE_INTEGER && offset < 16)
		layout->integer_words |= (offset < 8) | (offset + size > 8) << 1;
	return true;
}

/* A constructor, destructor or virtual function may make C++ pass the object by reference. */
static bool may_change_copying(Dwarf_Die *method, Dwarf_Die *type)
{
	const char *name = dwarf_diename(method), *owner = dwarf_diename(type);

	return !name || !owner || *name == '~' || !strncmp(name, owner, strcspn(owner, "<")) ||
	       !strcmp(name, "operator=") || dwarf_hasattr(method, DW_AT_virtuality);
}

static bool add_members(struct layout *layout, Dwarf_Die *type, uint64_t offset)
{
	unsigned before = layout->members;

	die_each_child(child, type)
	{
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inheritance || tag == DW_TAG_variant_part ||
		    (tag == DW_TAG_subprogram && may_change_copying(&child, type)))
			return false;
		if (tag == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration) &&
		    !add_member(layout, &child,
				offset + die_number(&child, DW_AT_data_member_location, 0)))
			return false;
	}
	return layout->members > before && die_number(type, DW_AT_alignment, 1) <= 8;
}

/* Go's string or Rust's &str: a pointer, and then a length. */
static bool is_counted_string(Dwarf_Die *type)
{
	const char *name = dwarf_diename(type);
	Dwarf_Die unit;

	if (!name || !dwarf_diecu(type, &unit, NULL, NULL))
		return false;
	if (dwarf_srclang(&unit) == DW_LANG_Go)
		return !strcmp(name, "string") || die_number(type, GO_KIND, 0) == GO_KIND_STRING;
	return dwarf_srclang(&unit) == DW_LANG_Rust &&
	       (!strcmp(name, "&str") || !strcmp(name, "&mut str"));
}

struct type_shape type_shape_of(Dwarf_Die *owner)
{
	Dwarf_Die type;
	struct layout layout = {0};

	if (!dwarf_hasattr_integrate(owner, DW_AT_type))
		return (struct type_shape){TYPE_VOID};
	if (!type_of(owner, &type))
		return (struct type_shape){TYPE_UNKNOWN};
	if (!is_struct(&type))
		return scalar_shape(&type);
	if (is_counted_string(&type))
		return (struct type_shape){TYPE_COUNTED_STRING, VALUE_COUNTED_STRING,
					   die_number(&type, DW_AT_byte_size, 0) / 2};

	struct type_shape shape = {TYPE_STRUCT, .size = die_number(&type, DW_AT_byte_size, 0)};

	shape.is_plain = add_members(&layout, &type, 0);
	shape.integer_words = layout.integer_words;
	return shape;
}
