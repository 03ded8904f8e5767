/* Puts our character sets beside those that are built into glibc. It writes a name as "NAME//". */
#include "character_sets.h"

#include <gconv.h>
#include <stdlib.h>

int find_built_in(const char *to, const char *from, struct __gconv_step **steps, size_t *count, int flags) ORIGINAL(__gconv_find_transform);
int compare_built_in(const char *one, const char *other) ORIGINAL(__gconv_compare_alias);

/* glibc's name for arrays of wchar_t. */
#define WIDE "INTERNAL"
enum { AVOIDS_COPYING = 1, NEEDS_NO_CONVERSION = -1 };
enum { LONGEST_NAME = 64, MOST_STEPS = 4 };

/* Kept for good, as glibc keeps its own: locales and streams point to the steps. */
struct conversion {
    struct conversion *next;
    char to[LONGEST_NAME], from[LONGEST_NAME];
    struct character_set source, target;
    size_t step_count;
    struct __gconv_step steps[MOST_STEPS];
};

static struct conversion *_Atomic conversions;

static bool find_set(const char *full_name, struct character_set *set) {
    if (strlen(full_name) >= LONGEST_NAME) return false;
    char name[LONGEST_NAME] = "";
    memcpy(name, full_name, strcspn(full_name, "/"));
    return find_unicode_form(name, set) || find_iso_2022(name, set) || find_table(name, set);
}

static bool are_same_set(const char *one, const char *other) {
    struct character_set first, second;
    return find_set(one, &first) && find_set(other, &second) && first.details == second.details;
}

/* Adds the steps for one half of a conversion: to WIDE, or from it. */
static bool add_steps(struct conversion *conversion, char *to, char *from) {
    if (compare_built_in(to, from) == 0) return true;
    struct __gconv_step *step = &conversion->steps[conversion->step_count], *built_in;
    size_t count = 1;
    if (find_built_in(to, from, &built_in, &count, 0) == __GCONV_OK) {
        if (count > MOST_STEPS / 2) return false;
        memcpy(step, built_in, count * sizeof *step);
        conversion->step_count += count;
        return true;
    }
    bool decodes = from == conversion->from;
    struct character_set *set = decodes ? &conversion->source : &conversion->target;
    if (!find_set(decodes ? from : to, set)) return false;
    (decodes ? make_decoding_step : make_encoding_step)(step, set);
    step->__from_name = from;
    step->__to_name = to;
    conversion->step_count++;
    return true;
}

static struct conversion *find_conversion(const char *to, const char *from) {
    for (struct conversion *known = conversions; known; known = known->next) {
        if (strcmp(known->to, to) == 0 && strcmp(known->from, from) == 0) return known;
    }
    struct conversion *made = strlen(to) < LONGEST_NAME && strlen(from) < LONGEST_NAME ? calloc(1, sizeof *made) : NULL;
    if (!made) return NULL;
    if (!add_steps(made, WIDE, strcpy(made->from, from)) || !add_steps(made, strcpy(made->to, to), WIDE) || made->step_count == 0) {
        free(made);
        return NULL;
    }
    while (!atomic_compare_exchange_weak(&conversions, &made->next, made)) {}
    return made;
}

int __gconv_find_transform(const char *to, const char *from, struct __gconv_step **steps, size_t *count, int flags) {
    int status = find_built_in(to, from, steps, count, flags);
    if (status != __GCONV_NOCONV) return status;
    if ((flags & AVOIDS_COPYING) && are_same_set(to, from)) return NEEDS_NO_CONVERSION;
    struct conversion *conversion = find_conversion(to, from);
    if (!conversion) return __GCONV_NOCONV;
    *steps = conversion->steps;
    *count = conversion->step_count;
    return __GCONV_OK;
}

/* Only whether the result is zero matters. */
int __gconv_compare_alias(const char *one, const char *other) { return compare_built_in(one, other) != 0 && !are_same_set(one, other); }
