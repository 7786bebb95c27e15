/* Makes nodes: works out their types as C does, and folds what is constant. */
#include "print/expr.h"

void *node_pool_copy(struct node_pool *pool, const void *data, size_t size)
{
	void *block = calloc(1, size + ARENA_SLACK);

	if (!block || !array_add(&pool->blocks, block)) {
		free(block);
		return NULL;
	}
	return size ? memcpy(block, data, size) : block;
}

void node_pool_free(struct node_pool *pool)
{
	array_each (block, &pool->blocks)
		free(*block);
	array_free(&pool->blocks);
}

const struct node *node_unknown(void)
{
	static const struct node unknown = {.kind = NODE_UNKNOWN, .cost = 1};

	return &unknown;
}

const struct node *node_make(struct node_pool *pool, struct node node)
{
	node.cost = 1;
	node.operand_count = 0;
	while (node.operand_count < MAX_OPERANDS && node.operands[node.operand_count])
		node.cost += node.operands[node.operand_count++]->cost;
	const struct node *copy =
		node.cost <= MAX_NODE_COST ? node_pool_copy(pool, &node, sizeof(node)) : NULL;

	return copy ? copy : node_unknown();
}

static const struct node *fold(struct node_pool *pool, struct node node)
{
	struct scope scope = {.abi = pool->abi};

	for (size_t i = 0; node.operands[i]; i++)
		if (node.operands[i]->kind != NODE_CONSTANT)
			return node_make(pool, node);
	uint64_t value = node_number(&node, &scope);

	return scope.unknown ? node_unknown() : node_constant(pool, value, node.type);
}

const struct node *node_constant(struct node_pool *pool, uint64_t value, struct ctype type)
{
	value = narrow(value, type.size, type.is_signed && !type.is_pointer);
	return node_make(pool, (struct node){NODE_CONSTANT, type, .value = value});
}

const struct node *node_string(struct node_pool *pool, struct bytes text)
{
	struct ctype type = ctype_pointer(pool->abi, (struct ctype){.size = 1});

	text.size = strnlen(text.data, text.size);
	text.data = node_pool_copy(pool, text.data, text.size);
	return text.data ? node_make(pool, (struct node){NODE_STRING, type, .text = text})
			 : node_unknown();
}

const struct node *node_memory(struct node_pool *pool, const struct field *field)
{
	struct ctype element = {.size = field->element_size, .is_signed = field->is_signed};

	return node_make(pool, (struct node){NODE_MEMORY, ctype_pointer(pool->abi, element),
					     .field = field});
}

const struct node *node_field(struct node_pool *pool, const struct field *field)
{
	struct ctype type = {.size = field->size, .is_signed = field->is_signed};

	if (field->shape != FIELD_NUMBER)
		return node_memory(pool, field);
	if (field->is_pointer)
		type = ctype_pointer(pool->abi, (struct ctype){0});
	return node_make(pool, (struct node){NODE_FIELD, type, .field = field});
}

static bool same_type(struct ctype a, struct ctype b)
{
	return !memcmp(&a, &b, sizeof(a));
}

/* Whether a cast leaves every value of `from` as it is. */
static bool holds_all_of(struct ctype to, struct ctype from)
{
	return !to.is_bool && !to.is_pointer && !from.is_pointer && from.size &&
	       (to.size == 8 || (to.size > from.size && (to.is_signed || !from.is_signed)));
}

const struct node *node_cast(struct node_pool *pool, const struct node *operand, struct ctype type)
{
	if (!type.size || operand->kind == NODE_UNKNOWN || operand->kind == NODE_CALL ||
	    same_type(type, operand->type))
		return operand;
	if (operand->kind == NODE_FIELD && holds_all_of(type, operand->type))
		return node_make(pool, (struct node){NODE_FIELD, type, .field = operand->field});
	return fold(pool, (struct node){NODE_CAST, type, .operands = {operand}});
}

static struct ctype promoted(struct ctype type)
{
	if (type.is_pointer)
		return (struct ctype){.size = type.size};
	return type.size < 4 ? CTYPE_INT : type;
}

/* C's "usual arithmetic conversions". */
static struct ctype common_type(struct ctype a, struct ctype b)
{
	a = promoted(a);
	b = promoted(b);
	if (a.size != b.size)
		return a.size > b.size ? a : b;
	return a.is_signed ? b : a;
}

static const struct node *pointer_arithmetic(struct node_pool *pool, enum node_kind kind,
					     const struct node *left, const struct node *right)
{
	if (right->type.is_pointer || !left->type.pointee_size)
		return node_unknown();
	if (kind == NODE_SUBTRACT)
		right = node_binary(pool, kind, node_constant(pool, 0, (struct ctype){8, true}),
				    right);
	return node_make(pool, (struct node){NODE_OFFSET, left->type, .operands = {left, right}});
}

const struct node *node_binary(struct node_pool *pool, enum node_kind kind, const struct node *left,
			       const struct node *right)
{
	struct ctype type = common_type(left->type, right->type);

	if (left->kind == NODE_UNKNOWN)
		return left;
	if (kind == NODE_AND || kind == NODE_OR)
		return fold(pool, (struct node){kind, CTYPE_INT, .operands = {left, right}});
	if (right->kind == NODE_UNKNOWN)
		return right;
	if ((kind == NODE_ADD || kind == NODE_SUBTRACT) &&
	    (left->type.is_pointer || right->type.is_pointer))
		return pointer_arithmetic(pool, kind, left, right);
	if (kind == NODE_SHIFT_LEFT || kind == NODE_SHIFT_RIGHT)
		type = promoted(left->type);
	else
		right = node_cast(pool, right, type);
	left = node_cast(pool, left, type);
	if (kind >= NODE_LESS)
		type = CTYPE_INT;
	return fold(pool, (struct node){kind, type, .operands = {left, right}});
}

const struct node *node_choice(struct node_pool *pool, const struct node *condition,
			       const struct node *yes, const struct node *no)
{
	struct ctype type = yes->type.is_pointer ? yes->type : no->type;

	if (!type.is_pointer) {
		type = common_type(yes->type, no->type);
		yes = node_cast(pool, yes, type);
		no = node_cast(pool, no, type);
	}
	if (condition->kind == NODE_MEMORY) /* an array is never NULL */
		return yes;
	if (condition->kind == NODE_CONSTANT)
		return condition->value ? yes : no;
	return node_make(pool, (struct node){NODE_CHOICE, type, .operands = {condition, yes, no}});
}

/* An element at a fixed place, as a field of its own, which prints faster. NULL for any other. */
static const struct field *fixed_element(struct node_pool *pool, const struct node *array,
					 const struct node *index)
{
	if (array->kind != NODE_MEMORY || index->kind != NODE_CONSTANT)
		return NULL;
	struct field element = *array->field;

	if (element.place != FIELD_FIXED || element.element_size != array->type.pointee_size ||
	    index->value >= element.size / element.element_size)
		return NULL;
	element.shape = FIELD_NUMBER;
	element.size = element.element_size;
	element.offset += index->value * element.size;
	element.is_signed = array->type.is_signed;
	field_prepare(&element);
	return node_pool_copy(pool, &element, sizeof(element));
}

const struct node *node_index(struct node_pool *pool, const struct node *array,
			      const struct node *index)
{
	struct ctype type = {.size = array->type.pointee_size, .is_signed = array->type.is_signed};

	if (!is_integer_size(type.size))
		return node_unknown();
	const struct field *element = fixed_element(pool, array, index);

	return node_make(pool, (struct node){element ? NODE_FIELD : NODE_INDEX, type,
					     .field = element, .operands = {array, index}});
}
