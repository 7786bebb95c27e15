/* --by, as keys of the kernel's table. */
#include "hist/design.h"

bool keys_have(const struct design *design, enum key_kind kind)
{
	array_each (key, &design->keys)
		if (key->kind == kind)
			return true;
	return false;
}

static int add_label(struct design *design, const char *field)
{
	if (design->labels.count + (design->keyed_by_task || design->keyed_by_cpu) == MOST_LABELS)
		design_fail(design,
			    "--by: the kernel's table has room for %d keys\n"
			    "Each field takes one, and the task and the CPU together take one.",
			    MOST_LABELS);
	arena_push(design->arena, &design->labels)->name = field;
	return (int)design->labels.count - 1;
}

static void add_key(struct design *design, enum key_kind kind, const char *name)
{
	array_each (key, &design->keys)
		if (key->kind == kind && (kind != KEY_FIELD || !strcmp(key->name, name)))
			design_fail(design, "--by has the key %s twice", name);
	*arena_push(design->arena, &design->keys) = (struct key){name, kind, -1};
}

void keys_add_field(struct design *design, const char *name)
{
	add_key(design, KEY_FIELD, name);
	design->keys.items[design->keys.count - 1].label = add_label(design, name);
}

static enum key_kind kind_named(struct design *design, const char *name)
{
	static const struct key known[] = {
		{"pid", KEY_PID},      {"task", KEY_PID},  {"thread", KEY_PID}, {"tgid", KEY_TGID},
		{"process", KEY_TGID}, {"comm", KEY_COMM}, {"cpu", KEY_CPU},
	};

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (!strcmp(name, known[i].name))
			return known[i].kind;
	if (!*name || !strcmp(name, "cgroup") || !strcmp(name, "object"))
		design_fail(design,
			    "--by: the kernel cannot group by '%s'\n"
			    "Give a comma list of pid, tgid, comm, cpu and the events' fields.",
			    name);
	return KEY_FIELD;
}

void keys_parse(struct design *design, const char *list, const char *comm)
{
	while (list) {
		size_t length = strcspn(list, ",");
		const char *name = arena_intern(design->arena, (struct bytes){list, length});

		add_key(design, kind_named(design, name), name);
		list = list[length] ? list + length + 1 : NULL;
	}
	design->keyed_by_cpu = keys_have(design, KEY_CPU) || design->setup->plan->cpus.count;
	design->keyed_by_task = design->sees_strangers || keys_have(design, KEY_PID) ||
				keys_have(design, KEY_TGID) ||
				(keys_have(design, KEY_COMM) && !comm);
	/* A name takes fewer entries than all the tasks that ever have it. */
	array_each (key, &design->keys)
		if (key->kind == KEY_FIELD || (key->kind == KEY_COMM && !design->keyed_by_task))
			key->label = add_label(design, key->kind == KEY_FIELD ? key->name : comm);
}
