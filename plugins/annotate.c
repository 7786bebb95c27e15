/* A function's weight by instruction. A call carries all that was spent within it. */
#include <inttypes.h>
#include <ktr/plugin.h>

struct state {
	struct ktr_profile *profile;
};

struct cost {
	uint64_t self, total;
	double squares;
};

struct listing {
	const struct ktr_function *function;
	const struct ktr_function *host; /* whose code it is: itself, unless it is inlined */
	const struct ktr_instruction *instructions;
	size_t count;
	struct cost *costs; /* one more than `count`, for what no instruction holds */
	uint64_t total;
};

static void start(struct ktr_run *run, void *context)
{
	struct state *state = context;

	state->profile = ktr_profile_new(run, NULL);
	ktr_profile_keep_addresses(state->profile);
}

/* `count` if there is none. */
static size_t instruction_at(const struct listing *listing, uint64_t address)
{
	size_t low = 0, high = listing->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct ktr_instruction *instruction = &listing->instructions[middle];

		if (address < instruction->address)
			high = middle;
		else if (address - instruction->address >= instruction->size)
			low = middle + 1;
		else
			return middle;
	}
	return listing->count;
}

/* NULL if the stack does not hold the function. */
static const struct ktr_function *host_of(const struct ktr_stack *stack,
					  const struct ktr_function *function)
{
	size_t i = 0;

	while (i < ktr_stack_depth(stack) && ktr_stack_frame(stack, i) != function)
		i++;
	while (i < ktr_stack_depth(stack) && ktr_stack_frame(stack, i)->is_inlined)
		i++;
	return ktr_stack_frame(stack, i);
}

static void add_sample(struct listing *listing, const struct ktr_sample *sample)
{
	uint64_t address;
	bool is_self;

	if (!ktr_sample_address(sample, listing->function, &address, &is_self) ||
	    host_of(sample->stack, listing->function) != listing->host)
		return;
	struct cost *cost = &listing->costs[instruction_at(listing, address)];

	listing->total += sample->weight;
	cost->total += sample->weight;
	cost->self += is_self ? sample->weight : 0;
	cost->squares += sample->squares;
}

static void put_listing(struct ktr_run *run, struct ktr_table *table, const char *label,
			const struct listing *listing)
{
	for (size_t i = 0; i < listing->count + !!listing->costs[listing->count].total; i++) {
		const struct ktr_instruction *at =
			i < listing->count ? &listing->instructions[i] : NULL;
		const struct ktr_place *place =
			at ? ktr_place_at(run, listing->function, at->address) : NULL;

		if (listing->function->is_inlined && !place && !listing->costs[i].total)
			continue;
		ktr_put_text(table, label);
		ktr_put_share(table, listing->costs[i].total, listing->total);
		ktr_put_number(table, listing->costs[i].self);
		ktr_put_text(table, at ? ktr_format(run, "0x%" PRIx64, at->address) : NULL);
		ktr_put_text(table, at ? ktr_format(run, "+0x%" PRIx64,
						    at->address - listing->host->address)
				       : NULL);
		ktr_put_text(table, place ? ktr_show_place(run, place) : NULL);
		ktr_put_text(table, place ? place->inlined : NULL);
		ktr_put_text(table, at ? at->text : "[no address]");
		ktr_table_variance(table, listing->costs[i].squares);
	}
}

static void list(struct ktr_run *run, struct ktr_table *table, const struct ktr_profile *profile,
		 struct listing listing)
{
	const char *label = ktr_function_label(profile, listing.function);

	if (listing.function->is_inlined)
		label = ktr_format(run, "%s in %s", listing.function->name,
				   ktr_function_label(profile, listing.host));
	listing.count = ktr_disassemble(run, listing.host, &listing.instructions);
	listing.costs = ktr_alloc(run, (listing.count + 1) * sizeof(*listing.costs));
	for (const struct ktr_sample *sample = NULL; (sample = ktr_profile_next(profile, sample));)
		add_sample(&listing, sample);
	put_listing(run, table, label, &listing);
}

static void list_copies(struct ktr_run *run, struct ktr_table *table,
			const struct ktr_profile *profile, const struct ktr_function *function)
{
	struct ktr_tally *hosts = ktr_tally_new(run, NULL, false);

	for (const struct ktr_sample *sample = NULL;
	     (sample = ktr_profile_next(profile, sample));) {
		const struct ktr_function *host = host_of(sample->stack, function);

		if (host)
			ktr_tally_row(hosts, host, NULL, NULL, 0, NULL);
	}
	for (const struct ktr_row *row = NULL; (row = ktr_tally_next(hosts, row));)
		list(run, table, profile, (struct listing){function, row->key});
}

static void finish(struct ktr_run *run, void *context)
{
	struct ktr_profile *profile = ((struct state *)context)->profile;
	const struct ktr_function *const *functions;
	size_t count = ktr_profile_find_code(run, profile, ktr_argument(run), &functions);
	struct ktr_column columns[] = {
		{"function", "OF", KTR_TEXT,
		 count > 1 || functions[0]->is_inlined ? KTR_ONCE : KTR_HIDDEN},
		{"total_ns", "TOTAL", KTR_DURATION, KTR_SPARSE},
		{"percent", "%", KTR_PERCENT, KTR_SPARSE},
		{"self_ns", "SELF", KTR_DURATION, KTR_SPARSE | KTR_EXTRA_WIDE},
		{"address", "ADDRESS", KTR_TEXT, KTR_WIDE | KTR_DETAIL},
		{"offset", "OFFSET", KTR_TEXT},
		{"place", "LINE", KTR_TEXT, KTR_WIDE | KTR_DETAIL},
		{"inlined", "INLINED", KTR_TEXT, KTR_SPARSE | KTR_EXTRA_WIDE | KTR_DETAIL},
		{"instruction", "INSTRUCTION", KTR_TEXT, KTR_DETAIL},
		{0},
	};

	ktr_profile_columns(profile, columns);
	struct ktr_table *table =
		ktr_table_new(run, "instructions",
			      ktr_format(run, "%s in %s, by instruction",
					 ktr_profile_weight(profile)->title, ktr_argument(run)),
			      columns, NULL);

	ktr_table_limit(table, 0);
	for (size_t i = 0; i < count; i++) {
		if (functions[i]->is_inlined)
			list_copies(run, table, profile, functions[i]);
		else
			list(run, table, profile, (struct listing){functions[i], functions[i]});
	}
}

KTR_PLUGIN(.name = "annotate", .summary = "a function's time by instruction, through objdump",
	   .argument = "FUNC", .record_with = "--profile", .state_size = sizeof(struct state),
	   .start = start, .finish = finish);
