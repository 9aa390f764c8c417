<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="{{suite}}" tests="{{tests}}" failures="{{failures}}" errors="{{errors}}" skipped="{{skipped}}" time="{{time}}">
{{#cases}}
<testcase classname="{{suite}}" name="{{name}}" time="{{time}}">{{#outcome}}<{{outcome}} message="{{reason}}">{{details}}</{{outcome}}>{{/outcome}}</testcase>
{{/cases}}
</testsuite></testsuites>
