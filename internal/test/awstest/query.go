package awstest

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// members returns the prefixes of a list's members in a query: name.1, name.2 and so on.
func members(form url.Values, name string) []string {
	present := map[string]bool{}
	for key := range form {
		if rest, found := strings.CutPrefix(key, name+"."); found {
			index, _, _ := strings.Cut(rest, ".")
			present[index] = true
		}
	}
	var prefixes []string
	for i := 1; present[strconv.Itoa(i)]; i++ {
		prefixes = append(prefixes, name+"."+strconv.Itoa(i))
	}
	return prefixes
}

func values(form url.Values, name string) []string {
	var list []string
	for _, member := range members(form, name) {
		list = append(list, form.Get(member))
	}
	return list
}

// number is 0 for a parameter that is absent.
func number(form url.Values, name string) int {
	n, _ := strconv.Atoi(form.Get(name))
	return n
}

// filters reports whether a resource passes all of a call's filters, or names one that its kind does not have.
func (c *Call) filters(valuesOf func(name string) (has []string, known bool)) (passes bool, unknown string) {
	for _, filter := range members(c.form, "Filter") {
		name, wanted := c.form.Get(filter+".Name"), values(c.form, filter+".Value")
		has, known := valuesOf(name)
		if !known {
			return false, name
		}
		if !slices.ContainsFunc(has, func(value string) bool { return slices.Contains(wanted, value) }) {
			return false, ""
		}
	}
	return true, ""
}

func (c *Call) unknownFilter(name string) Reply {
	return c.Error(http.StatusBadRequest, "InvalidParameterValue", "The filter "+name+" is not known.")
}

// tagValues gives what a filter on tags sees.
func tagValues(tags map[string]string, filter string) (has []string, isTag bool) {
	if filter == "tag-key" {
		return slices.Collect(maps.Keys(tags)), true
	}
	key, isTag := strings.CutPrefix(filter, "tag:")
	if value, present := tags[key]; isTag && present {
		return []string{value}, true
	}
	return nil, isTag
}

func tagSet(tags map[string]string) string {
	var out strings.Builder
	for key, value := range tags {
		out.WriteString("<item>" + element("key", key) + element("value", value) + "</item>")
	}
	return "<tagSet>" + out.String() + "</tagSet>"
}

func tagList(form url.Values, name string) map[string]string {
	tags := map[string]string{}
	for _, tag := range members(form, name) {
		tags[form.Get(tag+".Key")] = form.Get(tag + ".Value")
	}
	return tags
}

// tagsFor returns the tags that a list of tag specifications gives to one kind of resource.
func tagsFor(form url.Values, name, resource string) map[string]string {
	for _, specification := range members(form, name) {
		if form.Get(specification+".ResourceType") == resource {
			return tagList(form, specification+".Tag")
		}
	}
	return nil
}

// element writes an XML element of text.
func element(name, text string) string {
	return fmt.Sprintf("<%[1]s>%[2]s</%[1]s>", name, html.EscapeString(text))
}

// pageLimit is small so that every listing of some size has several pages.
const pageLimit = 100

// page cuts one page from a list. next is empty on the last.
func page[T any](items []T, token string, limit int) (part []T, next string) {
	from, _ := strconv.Atoi(token)
	from = min(max(from, 0), len(items))
	if to := from + limit; to < len(items) {
		return items[from:to], strconv.Itoa(to)
	}
	return items[from:], ""
}

// pagedReply answers with one page of a set, whose items are XML.
func (c *Call) pagedReply(set string, items []string, limit int) Reply {
	if asked, err := strconv.Atoi(c.form.Get("MaxResults")); err == nil && asked > 0 {
		limit = min(limit, asked)
	}
	part, next := page(items, c.form.Get("NextToken"), limit)
	var out strings.Builder
	for _, item := range part {
		out.WriteString("<item>" + item + "</item>")
	}
	content := "<" + set + ">" + out.String() + "</" + set + ">"
	if next != "" {
		content += element("nextToken", next)
	}
	return c.xmlReply(content)
}
