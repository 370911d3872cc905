// The functions for text that zig's copy of musl leaves out, and that the host cannot lend: they
// allocate, or Windows lacks them, or its wchar_t or its locale is another.

#define _GNU_SOURCE
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>

#include "intscan.h"
#include "shgetc.h"
#include "stdio_impl.h"

static _Bool is_between(int letter, int first, int last) {
  return letter >= first && letter <= last;
}

#define DEFINE_FOR_LETTERS(name, result)   \
  int(name)(int letter) { return result; } \
  int name##_l(int letter, locale_t locale) { return result; }

DEFINE_FOR_LETTERS(isdigit, is_between(letter, '0', '9'))
DEFINE_FOR_LETTERS(islower, is_between(letter, 'a', 'z'))
DEFINE_FOR_LETTERS(isupper, is_between(letter, 'A', 'Z'))
DEFINE_FOR_LETTERS(isalpha, islower(letter) || isupper(letter))
DEFINE_FOR_LETTERS(isalnum, isalpha(letter) || isdigit(letter))
DEFINE_FOR_LETTERS(isxdigit, isdigit(letter) || is_between(letter | ' ', 'a', 'f'))
DEFINE_FOR_LETTERS(isblank, letter == ' ' || letter == '\t')
DEFINE_FOR_LETTERS(isspace, letter == ' ' || is_between(letter, '\t', '\r'))
DEFINE_FOR_LETTERS(isprint, is_between(letter, ' ', '~'))
DEFINE_FOR_LETTERS(isgraph, is_between(letter, '!', '~'))
DEFINE_FOR_LETTERS(ispunct, isgraph(letter) && !isalnum(letter))
DEFINE_FOR_LETTERS(iscntrl, is_between(letter, 0, 127) && !isprint(letter))
DEFINE_FOR_LETTERS(isascii, is_between(letter, 0, 127))
DEFINE_FOR_LETTERS(tolower, isupper(letter) ? letter - 'A' + 'a' : letter)
DEFINE_FOR_LETTERS(toupper, islower(letter) ? letter - 'a' + 'A' : letter)

static unsigned long long parse_integer(const char* text, char** end, int base,
                                        unsigned long long limit) {
  FILE input;
  sh_fromstring(&input, text);
  shlim(&input, 0);
  const unsigned long long number = __intscan(&input, base, 1, limit);
  if (end != NULL) *end = (char*)text + shcnt(&input);
  return number;
}

unsigned long long strtoull(const char* text, char** end, int base) {
  return parse_integer(text, end, base, ULLONG_MAX);
}
long long strtoll(const char* text, char** end, int base) {
  return (long long)parse_integer(text, end, base, LLONG_MIN);
}
unsigned long strtoul(const char* text, char** end, int base) { return strtoull(text, end, base); }
long strtol(const char* text, char** end, int base) { return strtoll(text, end, base); }
weak_alias(strtoul, strtoumax);
weak_alias(strtol, strtoimax);
long long atoll(const char* text) { return strtoll(text, NULL, 10); }
long atol(const char* text) { return strtol(text, NULL, 10); }
int atoi(const char* text) { return (int)strtol(text, NULL, 10); }

void* mempcpy(void* to, const void* from, size_t bytes) {
  return (char*)memcpy(to, from, bytes) + bytes;
}

void bzero(void* start, size_t bytes) { memset(start, 0, bytes); }

void* __memrchr(const void* bytes, int byte, size_t count) {
  for (const char* each = (const char*)bytes + count; each != bytes;) {
    if (*--each == (char)byte) return (void*)each;
  }
  return NULL;
}
weak_alias(__memrchr, memrchr);

void* memmem(const void* bytes, size_t count, const void* part, size_t part_count) {
  for (const char* each = bytes; count >= part_count; ++each, --count) {
    if (memcmp(each, part, part_count) == 0) return (void*)each;
  }
  return NULL;
}

char* __strchrnul(const char* text, int letter) {
  char* const found = strchr(text, letter);
  return found != NULL ? found : (char*)text + strlen(text);
}
weak_alias(__strchrnul, strchrnul);

char* stpcpy(char* restrict to, const char* restrict from) {
  return (char*)mempcpy(to, from, strlen(from) + 1) - 1;
}

char* strndup(const char* text, size_t most) {
  const size_t length = strnlen(text, most);
  char* const copy = malloc(length + 1);
  if (copy != NULL) *(char*)mempcpy(copy, text, length) = '\0';
  return copy;
}

char* strdup(const char* text) { return strndup(text, strlen(text)); }

char* strsep(char** rest, const char* separators) {
  char* const token = *rest;
  if (token == NULL) return NULL;
  char* const end = token + strcspn(token, separators);
  *rest = *end == '\0' ? NULL : end + 1;
  *end = '\0';
  return token;
}

char* strtok_r(char* restrict text, const char* restrict separators, char** restrict rest) {
  if (text != NULL) *rest = text;
  if (*rest == NULL) return NULL;
  *rest += strspn(*rest, separators);
  return **rest == '\0' ? NULL : strsep(rest, separators);
}

char* strtok(char* restrict text, const char* restrict separators) {
  static char* rest;
  return strtok_r(text, separators, &rest);
}

int strncasecmp(const char* a, const char* b, size_t most) {
  for (; most > 0; ++a, ++b, --most) {
    const int difference = tolower((unsigned char)*a) - tolower((unsigned char)*b);
    if (difference != 0 || *a == '\0') return difference;
  }
  return 0;
}

int strcasecmp(const char* a, const char* b) { return strncasecmp(a, b, SIZE_MAX); }

char* strcasestr(const char* text, const char* part) {
  for (const size_t length = strlen(part); strncasecmp(text, part, length) != 0; ++text) {
    if (*text == '\0') return NULL;
  }
  return (char*)text;
}

int strcoll(const char* a, const char* b) { return strcmp(a, b); }
int strcoll_l(const char* a, const char* b, locale_t locale) { return strcmp(a, b); }

size_t strxfrm(char* restrict to, const char* restrict from, size_t room) {
  const size_t length = strlen(from);
  if (length < room) memcpy(to, from, length + 1);
  return length;
}

size_t strxfrm_l(char* restrict to, const char* restrict from, size_t room, locale_t locale) {
  return strxfrm(to, from, room);
}

wchar_t* wmemcpy(wchar_t* restrict to, const wchar_t* restrict from, size_t count) {
  return memcpy(to, from, count * sizeof(wchar_t));
}

wchar_t* wmemmove(wchar_t* to, const wchar_t* from, size_t count) {
  return memmove(to, from, count * sizeof(wchar_t));
}

wchar_t* wmemset(wchar_t* text, wchar_t letter, size_t count) {
  while (count > 0) text[--count] = letter;
  return text;
}

wchar_t* wmemchr(const wchar_t* text, wchar_t letter, size_t count) {
  for (; count > 0; ++text, --count) {
    if (*text == letter) return (wchar_t*)text;
  }
  return NULL;
}

int wmemcmp(const wchar_t* a, const wchar_t* b, size_t count) {
  for (; count > 0; ++a, ++b, --count) {
    if (*a != *b) return *a < *b ? -1 : 1;
  }
  return 0;
}

size_t wcsnlen(const wchar_t* text, size_t most) {
  const wchar_t* const end = wmemchr(text, 0, most);
  return end == NULL ? most : (size_t)(end - text);
}

int wcsncmp(const wchar_t* a, const wchar_t* b, size_t most) {
  const size_t length = wcsnlen(a, most);
  return wmemcmp(a, b, length < most ? length + 1 : most);
}

int wcscmp(const wchar_t* a, const wchar_t* b) { return wcsncmp(a, b, SIZE_MAX); }

wchar_t* wcscpy(wchar_t* restrict to, const wchar_t* restrict from) {
  return wmemcpy(to, from, wcslen(from) + 1);
}

wchar_t* wcsncpy(wchar_t* restrict to, const wchar_t* restrict from, size_t room) {
  return wmemcpy(wmemset(to, 0, room), from, wcsnlen(from, room));
}

wchar_t* wcscat(wchar_t* restrict to, const wchar_t* restrict from) {
  wcscpy(to + wcslen(to), from);
  return to;
}

wchar_t* wcschr(const wchar_t* text, wchar_t letter) {
  return wmemchr(text, letter, wcslen(text) + 1);
}

wchar_t* wcsrchr(const wchar_t* text, wchar_t letter) {
  for (const wchar_t* each = text + wcslen(text) + 1; each != text;) {
    if (*--each == letter) return (wchar_t*)each;
  }
  return NULL;
}

wchar_t* wcsstr(const wchar_t* restrict text, const wchar_t* restrict part) {
  for (const size_t length = wcslen(part); wcsncmp(text, part, length) != 0; ++text) {
    if (*text == 0) return NULL;
  }
  return (wchar_t*)text;
}
