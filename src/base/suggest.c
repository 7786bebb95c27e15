#include "base/suggest.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/buffer.h"

#define LONGEST 96

/* Edits between the two, where swapping neighbours is one edit and case is free. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
	int rows[3][LONGEST + 1] = {0};

	for (int j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (int i = 1; i <= a_length; i++) {
		int *row = rows[i % 3], *above = rows[(i + 2) % 3], *older = rows[(i + 1) % 3];

		row[0] = i;
		for (int j = 1; j <= b_length; j++) {
			int differs = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);

			row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differs);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], older[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

static int distance_to(const char *pattern, const char *candidate)
{
	char wanted[LONGEST + 1];
	int length = 0, other = (int)strlen(candidate);
	bool is_prefix = ends_with(pattern, "*");

	for (; *pattern && length < LONGEST; pattern++)
		if (*pattern != '*')
			wanted[length++] = *pattern;
	wanted[length] = '\0';

	int allowed = MIN(1 + length / 5, 3);
	int compared = is_prefix ? MIN(other, length) : other;

	if (compared <= LONGEST && abs(compared - length) <= allowed) {
		int edits = edit_distance(wanted, length, candidate, compared);

		if (edits <= allowed && edits < length)
			return edits;
	}
	return length >= 3 && strcasestr(candidate, wanted) ? allowed + other - length : INT_MAX;
}

void suggest_offer_as(struct suggest *suggest, const char *candidate, const char *shown)
{
	int distance = distance_to(suggest->wanted, candidate), at = suggest->count;

	if (distance == INT_MAX)
		return;
	for (int i = 0; i < suggest->count; i++)
		if (!strcmp(suggest->best[i].text, shown))
			return;
	for (; at > 0 && suggest->best[at - 1].distance > distance; at--)
		if (at < SUGGESTIONS)
			suggest->best[at] = suggest->best[at - 1];
	if (at == SUGGESTIONS)
		return;
	suggest->best[at].distance = distance;
	snprintf(suggest->best[at].text, sizeof(suggest->best[at].text), "%s", shown);
	suggest->count = MIN(suggest->count + 1, SUGGESTIONS);
}

void suggest_offer(struct suggest *suggest, const char *candidate)
{
	suggest_offer_as(suggest, candidate, candidate);
}

int suggest_hint(const struct suggest *suggest, struct error *err)
{
	CLEANUP(buffer_free) struct buffer list = {0};

	for (int i = 0; i < suggest->count; i++) {
		if (i)
			buffer_add_text(&list, i + 1 < suggest->count ? ", " : " or ");
		buffer_add_text(&list, suggest->best[i].text);
	}
	return suggest->count ? error_hint(err, "Did you mean %s?", buffer_text(&list)) : -1;
}
