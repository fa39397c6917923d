<qgis version="3.22" styleCategories="Symbology">
{% macro symbol(name, colour, opacity) %}
  {% set rgb = "%d,%d,%d" % (colour[1:3]|int(base=16), colour[3:5]|int(base=16), colour[5:]|int(base=16)) %}
  <symbol name="{{ name }}" type="{{ 'marker' if points else 'fill' }}" alpha="1">
    <layer class="{{ 'SimpleMarker' if points else 'SimpleFill' }}" enabled="1">
      <Option type="Map">
        <Option name="color" type="QString" value="{{ rgb }},{{ 255 if points else opacity }}"/>
        <Option name="outline_color" type="QString" value="{{ '0,0,0' if points else rgb }},255"/>
        <Option name="outline_width" type="QString" value="0.4"/>
        <Option name="size" type="QString" value="3"/>
      </Option>
    </layer>
  </symbol>
{% endmacro %}
{% if colours %}
  <renderer-v2 type="categorizedSymbol" attr="{{ by }}">
    <categories>
    {% for name in colours %}
      <category value="{{ name }}" label="{{ name }}" symbol="{{ loop.index0 }}" render="true"/>
    {% endfor %}
    </categories>
    <symbols>{% for colour in colours.values() %}{{ symbol(loop.index0, colour, 90) }}{% endfor %}</symbols>
  </renderer-v2>
{% else %}
  <renderer-v2 type="singleSymbol"><symbols>{{ symbol(0, "#444444", 0) }}</symbols></renderer-v2>
{% endif %}
</qgis>
