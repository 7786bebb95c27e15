#include "cli/tui/prompt.h"

#include "base/escape.h"
#include "render/fitting.h"

void prompt_open(struct prompt *prompt, const char *label, struct bytes text)
{
	prompt->label = label;
	prompt->text.size = 0;
	buffer_add(&prompt->text, text.data, text.size);
	prompt->at = prompt->text.size;
}

static bool continues_character(const struct prompt *prompt, size_t at)
{
	return at && at < prompt->text.size && (prompt->text.data[at] & 0xc0) == 0x80;
}

static size_t character_before(const struct prompt *prompt)
{
	size_t at = prompt->at - !!prompt->at;

	while (continues_character(prompt, at))
		at--;
	return at;
}

static size_t character_after(const struct prompt *prompt)
{
	size_t at = MIN(prompt->at + 1, prompt->text.size);

	while (continues_character(prompt, at))
		at++;
	return at;
}

static size_t word_before(const struct prompt *prompt)
{
	size_t at = prompt->at;

	while (at && prompt->text.data[at - 1] == ' ')
		at--;
	while (at && prompt->text.data[at - 1] != ' ')
		at--;
	return at;
}

static void cut(struct prompt *prompt, size_t from, size_t to)
{
	if (from < to)
		memmove(prompt->text.data + from, prompt->text.data + to, prompt->text.size - to);
	prompt->text.size -= to - from;
	prompt->at = from;
}

static void insert(struct prompt *prompt, char byte)
{
	if (!buffer_extend(&prompt->text, 1))
		return;
	char *at = prompt->text.data + prompt->at++;

	memmove(at + 1, at, prompt->text.size - prompt->at);
	*at = byte;
}

static bool edit(struct prompt *prompt, int key)
{
	if (key == PRESS_ERASE)
		cut(prompt, character_before(prompt), prompt->at);
	else if (key == PRESS_DELETE || key == CONTROL('d'))
		cut(prompt, prompt->at, character_after(prompt));
	else if (key == CONTROL('w'))
		cut(prompt, word_before(prompt), prompt->at);
	else if (key == CONTROL('u'))
		cut(prompt, 0, prompt->at);
	else if (key == CONTROL('k'))
		cut(prompt, prompt->at, prompt->text.size);
	else if (key >= ' ' && key <= UINT8_MAX)
		insert(prompt, (char)key);
	else
		return false;
	return true;
}

enum prompt_outcome prompt_press(struct prompt *prompt, int key)
{
	if (key == PRESS_ENTER) {
		prompt->label = NULL;
		return PROMPT_ENTERED;
	}
	if (key == PRESS_ESCAPE || key == CONTROL('c')) {
		prompt_open(prompt, NULL, bytes_of(""));
		return PROMPT_CANCELLED;
	}
	if (key == PRESS_LEFT || key == CONTROL('b'))
		prompt->at = character_before(prompt);
	else if (key == PRESS_RIGHT || key == CONTROL('f'))
		prompt->at = character_after(prompt);
	else if (key == PRESS_HOME || key == CONTROL('a'))
		prompt->at = 0;
	else if (key == PRESS_END || key == CONTROL('e'))
		prompt->at = prompt->text.size;
	return edit(prompt, key) ? PROMPT_EDITED : PROMPT_MOVED;
}

/* A long text scrolls, so that the place of typing stays in view. */
void prompt_draw(const struct prompt *prompt, struct canvas *canvas)
{
	CLEANUP(buffer_free) struct buffer line = {0};
	struct bytes text = buffer_bytes(&prompt->text);
	size_t label = strlen(prompt->label),
	       before = utf8_width((struct bytes){text.data, prompt->at});
	size_t hidden = MIN(label + before + 1 - MIN(label + before + 1, canvas->width), before);
	size_t skipped = bytes_of_columns(text, hidden);

	buffer_add_text(&line, prompt->label);
	escape_for_terminal(&line, (struct bytes){text.data + skipped, text.size - skipped});
	canvas->draw(canvas->height - 1, LINE_PLAIN, buffer_bytes(&line));
	canvas->caret = label + before - utf8_width((struct bytes){text.data, skipped});
}

void prompt_free(struct prompt *prompt)
{
	buffer_free(&prompt->text);
}
