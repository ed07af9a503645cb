package compat

import (
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/vacancy/vacancy/internal/rig"
)

// addOpenAPI adds what a document promises, wherever its references lead.
func (s surface) addOpenAPI(t *testing.T, text string) {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromData([]byte(text))
	rig.Must(t, err)
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			origin := "OpenAPI " + method + " " + path
			s.add("%s as %s", origin, operation.OperationID)
			for _, p := range slices.Concat(item.Parameters, operation.Parameters) {
				s.addSchema(origin+" "+p.Value.In+" "+p.Value.Name, p.Value.Schema)
			}
			if body := operation.RequestBody; body != nil {
				s.addContent(origin+" request", body.Value.Content)
			}
			for status, response := range operation.Responses.Map() {
				s.addContent(origin+" "+status, response.Value.Content)
				for name, header := range response.Value.Headers {
					s.addSchema(origin+" "+status+" header "+name, header.Value.Schema)
				}
			}
		}
	}
}

func (s surface) addContent(origin string, content openapi3.Content) {
	for contentType, media := range content {
		s.addSchema(origin+" "+contentType+" ", media.Schema)
	}
}

func (s surface) addSchema(path string, reference *openapi3.SchemaRef) {
	if reference == nil {
		return
	}
	schema := reference.Value
	for _, kind := range schema.Type.Slice() {
		s.add("%s as %s", path, kind)
	}
	for _, value := range schema.Enum {
		s.add("%s value %v", path, value)
	}
	for name, property := range schema.Properties {
		s.addSchema(path+"."+name, property)
	}
	for _, part := range slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf) {
		s.addSchema(path, part)
	}
	s.addSchema(path+"[]", schema.Items)
}
