package upstream

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/worker/source"
)

// maxNotice is the size above which a body is taken for data without a look.
const maxNotice = 8 << 10

var (
	// errorField names the fields in which vendors report a failure, and remarkField those with milder words.
	errorField  = regexp.MustCompile(`(?i)^(([a-z]+_)?errors|(api_|quandl_)?error([ _-]?(message|msg|description))?|err|errmsg)$`)
	remarkField = regexp.MustCompile(`(?i)^(note|notice|information|info|warning|message|msg|detail|reason)$`)
	// envelopeField names those that come with a notice, and hold no data either.
	envelopeField = regexp.MustCompile(`(?i)^(status|success|ok|s|title|type|path|symbol|ticker|count|meta(data)?|time(stamp)?|` +
		`(error|status)?[ _-]?code|(request|trace)[ _-]?id|retry[ _-]?after|documentation[ _-]?url)$`)

	refusalWords = regexp.MustCompile(`(?i)rate[ _-]?limit|too many (requests|calls)|call frequency|throttl|` +
		`(call|request|api|usage|^)s? ?limit (is |was |has been )?(reach|exceed)|(requests|calls) per (second|minute)`)
	badKeyWords = regexp.MustCompile(`(?i)(invalid|unknown|missing|wrong|incorrect|expired|revoked|bad) (api[ _-]?(key|token)|access[ _-]?(key|token))|` +
		`api[ _-]?(key|token) (is )?(invalid|missing|incorrect|expired|revoked|not valid)`)
)

// notice is what a JSON body says in words.
type notice struct {
	text  string // empty if it says nothing, or that all is well
	alone bool   // nothing beside it could be data
}

func noticeIn(body []byte) notice {
	object := soleObject(body)
	var texts []string
	alone, failed := true, false
	for key, value := range object.ForEach {
		switch name := strings.ToLower(key.Str); {
		case value.Type == gjson.False:
			failed = failed || name == "success" || name == "ok"
		case isBlank(value):
		case errorField.MatchString(name) && value.Raw != "0", remarkField.MatchString(name) && value.Type == gjson.String:
			if text := value.String(); !strings.EqualFold(text, "ok") && !strings.EqualFold(text, "success") {
				texts = append(texts, text)
			}
		case envelopeField.MatchString(name):
			failed = failed || strings.EqualFold(value.Str, "error")
		default:
			alone = false
		}
	}
	if len(texts) == 0 && failed {
		return notice{object.Raw, alone}
	}
	return notice{strings.Join(texts, "; "), alone}
}

// soleObject returns a small body's object, which some vendors wrap in an array, or else an empty one.
func soleObject(body []byte) gjson.Result {
	body = bytes.TrimSpace(body)
	if len(body) <= maxNotice && bytes.HasPrefix(body, []byte("{")) {
		return gjson.ParseBytes(body)
	}
	// A notice has few fields, and counting them spares parsing each answer.
	if len(body) <= maxNotice && bytes.Count(body, []byte(`":`)) <= 8 && gjson.GetBytes(body, "#").Int() == 1 {
		if first := gjson.GetBytes(body, "0"); first.IsObject() {
			return first
		}
	}
	return gjson.Parse("{}")
}

// meaningOfWords reads those that vendors agree on, for an API with no rule for them.
func meaningOfWords(text string, otherwise source.Meaning) source.Meaning {
	switch {
	case refusalWords.MatchString(text):
		return source.MeansRefused
	case badKeyWords.MatchString(text):
		return source.MeansBadKey
	}
	return otherwise
}
