/* A condition that no row can meet gives an empty result, which would pass for an answer. */
#include "base/suggest.h"
#include "dataset/model_rows.h"

/* SQL compares such a text with a number as one. */
static bool is_numeral(const char *text)
{
	char *end;

	(void)strtod(text, &end);
	return end != text;
}

static void doubt_kind(struct dataset *dataset, const char *text)
{
	struct suggest suggest = {.wanted = TEXT("%.*s", (int)strcspn(text, ":"), text)};
	const char *kind;

	for (size_t i = 0; (kind = model_span_kind(dataset, i)); i++) {
		if (!strcmp(kind, text))
			return;
		suggest_offer(&suggest, kind);
	}
	notes_add(&dataset->notes, NULL,
		  TEXT("No span has the kind '%s'.%s", text,
		       suggest.count ? TEXT(" Did you mean '%s'?", suggest.best[0].text) : ""));
}

void dataset_doubt(struct dataset *dataset, const struct data_table *table, size_t column,
		   const char *text)
{
	const struct data_column *asked = &table->columns.items[column];

	if (asked->type != COLUMN_TEXT && asked->type != COLUMN_DATE && !is_numeral(text))
		notes_add(&dataset->notes, NULL,
			  TEXT("The column %s holds numbers, and none equals '%s'.%s", asked->name,
			       text,
			       table->origin == OF_EVENT
				       ? " The column text has the words of the listing."
				       : ""));
	else if (asked->lookup == LOOKUP_EVENT && !strchr(text, ':'))
		notes_add(&dataset->notes, NULL,
			  TEXT("The column event holds SYSTEM:NAME, and none equals '%s'.", text));
	else if (asked->lookup == LOOKUP_KIND && table->maker == &model_passes)
		doubt_kind(dataset, text);
}
