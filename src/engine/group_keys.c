#include "engine/group_keys.h"

enum grouping grouping_named(const char *by)
{
	static const struct {
		const char *name;
		enum grouping grouping;
	} names[] = {
		{"pid", BY_PID},   {"task", BY_PID},      {"thread", BY_PID},
		{"tgid", BY_TGID}, {"process", BY_TGID},  {"comm", BY_COMM},
		{"cpu", BY_CPU},   {"object", BY_OBJECT}, {"cgroup", BY_CGROUP},
	};

	for (size_t i = 0; by && i < COUNT_OF(names); i++)
		if (!strcmp(by, names[i].name))
			return names[i].grouping;
	return by ? BY_LABEL : BY_NOTHING;
}

static int add_key(struct group_keys *keys, struct label_keys *labels, struct bytes word,
		   struct error *err)
{
	char name[KEY_NAME_SIZE];

	if (!word.size || word.size >= sizeof(name))
		return fail_usage(err,
				  "--by: '%.*s' is not a key\nGive a comma list, such as comm,cpu.",
				  (int)word.size, word.data);
	bytes_copy(name, sizeof(name), word);
	struct group_key key = {grouping_named(name), labels->field_count};
	bool is_repeated = key.by != BY_LABEL && keys_have(keys, key.by);

	for (size_t i = 0; i < labels->field_count; i++)
		is_repeated |= !strcmp(labels->fields[i], name);
	if (is_repeated)
		return fail_usage(err, "--by has the key %s twice", name);
	if (key.by == BY_LABEL && key.field == MOST_LABEL_FIELDS)
		return fail_usage(err, "--by takes at most %d fields", MOST_LABEL_FIELDS);
	if (key.by == BY_LABEL)
		memcpy(labels->fields[labels->field_count++], name, sizeof(name));
	keys->items[keys->count++] = key;
	keys->kinds |= 1U << key.by;
	return 0;
}

int group_keys_parse(struct group_keys *keys, struct label_keys *labels, const char *list,
		     struct error *err)
{
	*keys = (struct group_keys){0};
	*labels = (struct label_keys){0};
	while (list) {
		const char *end = strchrnul(list, ',');

		if (add_key(keys, labels, (struct bytes){list, (size_t)(end - list)}, err))
			return -1;
		list = *end ? end + 1 : NULL;
	}
	labels->has_object = keys_have(keys, BY_OBJECT);
	labels->has_cgroup = keys_have(keys, BY_CGROUP);
	labels->has_parts = keys->count > 1 || labels->has_cgroup;
	keys->whole = labels->has_parts    ? BY_SEVERAL
		      : labels->has_object ? BY_LABEL
					   : keys->items[0].by;
	return 0;
}

static bool any_event_has(const struct meta *meta, const char *field)
{
	array_each (format, &meta->catalog.formats)
		if (format_field(*format, field))
			return true;
	return false;
}

int group_keys_check(const struct label_keys *labels, const struct meta *meta, struct error *err)
{
	for (size_t i = 0; i < labels->field_count; i++)
		if (!any_event_has(meta, labels->fields[i]))
			return fail_usage(
				err,
				"--by: no event in the trace has a field '%s'\n"
				"Group by pid, tgid, comm, cgroup, cpu, object, or a field "
				"that 'ktr report -R' shows.",
				labels->fields[i]);
	if (labels->has_cgroup && !meta_get(meta, META_CGROUPS))
		return fail(err,
			    "--by: the trace does not tell its tasks' cgroups\n"
			    "'ktr record' notes them on a machine that has any, unless it is in a "
			    "pid namespace.");
	return 0;
}
