package tablefile

import (
	"encoding/json"
	"io"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice/sluice/internal/table/schema"
)

// What the writer holds in memory is a row group, and a page for each column.
const (
	rowGroupBytes = 32 << 20
	allPagesBytes = 16 << 20
	maxPageBytes  = 256 << 10
)

// batchCells is about how many cells are written or read at once.
const batchCells = 8192

// schemaKey names the metadata that holds a table's schema.Schema as JSON.
const schemaKey = "sluice.schema"

var compactCodec = &zstd.Codec{Level: zstd.SpeedFastest}

// quickSnappy writes Snappy with a shorter search than the library's codec. Prices are written sooner, and take a few percent more room.
type quickSnappy struct{ snappy.Codec }

func (*quickSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }

type parquetWriter struct {
	w       *parquet.GenericWriter[any]
	columns []parquetColumn
	// cells are the rows that wait for the next batch, and values has room for one column of them.
	cells  []schema.Value
	values []parquet.Value
	// buffered is about the bytes of the open row group.
	buffered int
}

type parquetColumn struct {
	kind     parquet.Kind
	optional bool
}

func newParquetWriter(w io.Writer, s schema.Schema, compact bool) *parquetWriter {
	p, root := &parquetWriter{}, orderedGroup{Group: parquet.Group{}}
	described, _ := json.Marshal(s.Shape()) // It holds only strings and booleans.
	options := []parquet.WriterOption{
		parquet.KeyValueMetadata(schemaKey, string(described)),
		parquet.Compression(&parquet.Snappy),
		parquet.PageBufferSize(min(maxPageBytes, allPagesBytes/len(s))),
	}
	if compact {
		options = append(options, parquet.Compression(compactCodec))
	}
	for _, c := range s {
		node := parquetNode(c)
		if kind := node.Type().Kind(); compact && c.Role == schema.Vendor && c.Type != schema.Null && (kind == parquet.Int32 || kind == parquet.Int64) {
			node = parquet.Encoded(node, &parquet.DeltaBinaryPacked)
		}
		if compact && c.Type == schema.Float { // zstd would take twice as long over them.
			node = parquet.Compressed(node, &quickSnappy{})
		}
		if c.Role == schema.Vendor || c.Role == schema.OtherFields {
			node = parquet.Optional(node)
		} else {
			node = parquet.Encoded(node, &parquet.RLEDictionary) // All of an answer's rows have one value.
		}
		// Statistics would copy a long text into the metadata, and readers refuse a file whose metadata is vast.
		if node.Optional() && node.Type().Kind() == parquet.ByteArray {
			options = append(options, parquet.SkipPageBounds(c.Name), parquet.SkipPageStatistics(c.Name))
		}
		root.add(c.Name, node)
		p.columns = append(p.columns, parquetColumn{kind: node.Type().Kind(), optional: node.Optional()})
	}
	p.w = parquet.NewGenericWriter[any](w, append(options, parquet.NewSchema("table", root))...)
	return p
}

func parquetNode(c schema.Column) parquet.Node {
	switch c.Type {
	case schema.Null:
		return parquet.Leaf(nullType{parquet.Int32Type})
	case schema.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case schema.Int:
		return parquet.Int(64)
	case schema.Float:
		return parquet.Leaf(parquet.DoubleType)
	case schema.Date:
		return parquet.Date()
	case schema.Time, schema.LocalTime:
		if c.Nanos {
			return parquet.TimestampAdjusted(parquet.Nanosecond, c.Type == schema.Time)
		}
		return parquet.TimestampAdjusted(parquet.Microsecond, c.Type == schema.Time)
	default:
		return parquet.String()
	}
}

func (p *parquetWriter) Write(row schema.Row) error {
	for i := range row {
		p.buffered += max(8, len(row[i].Text))
	}
	if p.cells = append(p.cells, row...); len(p.cells) < batchCells && p.buffered < rowGroupBytes {
		return nil
	}
	if err := p.writeBatch(); err != nil || p.buffered < rowGroupBytes {
		return err
	}
	p.buffered = 0
	return p.w.Flush()
}

func (p *parquetWriter) writeBatch() error {
	if len(p.cells) == 0 {
		return nil
	}
	width := len(p.columns)
	p.values = slices.Grow(p.values[:0], len(p.cells)/width)[:len(p.cells)/width]
	for i, w := range p.w.ColumnWriters() {
		p.columns[i].fill(p.values, p.cells[i:], width, i)
		if _, err := w.WriteRowValues(p.values); err != nil {
			return err
		}
	}
	p.cells = p.cells[:0]
	return nil
}

// fill converts every stride-th cell to a value of the column with that index.
func (c parquetColumn) fill(values []parquet.Value, cells []schema.Value, stride, index int) {
	for i := range values {
		switch v := &cells[i*stride]; {
		case c.optional && v.State != schema.Present:
			values[i] = parquet.NullValue()
		case c.kind == parquet.Double:
			values[i] = parquet.DoubleValue(v.Float())
		case c.kind == parquet.Int64:
			values[i] = parquet.Int64Value(v.Int)
		case c.kind == parquet.Int32:
			values[i] = parquet.Int32Value(int32(v.Int))
		case c.kind == parquet.Boolean:
			values[i] = parquet.BooleanValue(v.Int != 0)
		default: // The library only reads these bytes, so they need no copy.
			values[i] = parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(v.Text), len(v.Text)))
		}
	}
	// An optional column takes a value for null unless its definition level is 1. Setting that is quicker in a loop of its own.
	for i := 0; c.optional && i < len(values); i++ {
		if !values[i].IsNull() {
			values[i] = values[i].Level(0, 1, index)
		}
	}
}

func (p *parquetWriter) Close() error {
	if err := p.writeBatch(); err != nil {
		return err
	}
	return p.w.Close()
}

// nullType is Parquet's type for a column of nulls, on a physical type that readers accept.
type nullType struct{ parquet.Type }

func (nullType) LogicalType() *format.LogicalType { return parquet.NullType.LogicalType() }

func (nullType) ConvertedType() *deprecated.ConvertedType { return nil }

// orderedGroup keeps fields in the order of their adding, where parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.Group[name] = node
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()...)
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }
